"""Wraps every command: opens its client, handles signals, and turns errors into messages and exit codes."""

import gc
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from skerry_client import Client
    from skerry_model.status import BlockStatus

FAILED, INVALID, CANCELLED = 1, 2, 130
_ECHO_SECONDS = 1  # `timeout` and some terminals send each signal twice


@contextmanager
def session(
    cluster: bool = False, namespace: str | None = None, context: str | None = None, cpus: float | None = None
) -> Iterator["Client"]:
    _handle_signals()
    gc.disable()  # imports make no garbage, and collecting during them slows a short command
    try:
        from skerry_client import Client, Invalid, Refused
        from skerry_console.output import err

        if not cluster and namespace is None and context is None:
            import skerry_client.embedded  # noqa: F401 - the operator, while collection is still off
    except KeyboardInterrupt:
        raise typer.Exit(CANCELLED) from None
    gc.freeze()
    gc.set_threshold(10_000)  # a large block's plan and state would be searched for cycles again and again
    gc.enable()

    try:
        with Client(cluster=cluster, namespace=namespace, context=context, cpus=cpus) as client:
            yield client
            sys.stdout.flush()
    except Invalid as invalid:
        err.say(str(invalid))
        raise typer.Exit(INVALID) from None
    except BrokenPipeError:  # Typer ends quietly, as `| head` expects
        raise
    except (Refused, OSError) as fault:
        named = isinstance(fault, OSError) and fault.filename and f"{fault.filename}: {fault.strerror}"
        err.say(f"skerry: {named or fault}")
        raise typer.Exit(FAILED) from None
    except KeyboardInterrupt:
        raise typer.Exit(CANCELLED) from None


def exit_code(statuses: Sequence["BlockStatus"]) -> int:
    """A cancelled block fails those that depend on it, so a cancellation counts first."""
    phases = {status.phase for status in statuses}
    return CANCELLED if "Cancelled" in phases else 0 if phases == {"Succeeded"} else FAILED


def _handle_signals() -> None:
    """The first Ctrl-C or SIGTERM stops the command gracefully. A later one exits at once."""
    first: float | None = None

    def interrupt(*_: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - first > _ECHO_SECONDS:
            if sys.stderr.isatty():
                os.write(2, b"\x1b[?25h\n")  # a live table hides the cursor
            os._exit(CANCELLED)

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
