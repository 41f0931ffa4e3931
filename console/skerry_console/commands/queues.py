"""`skerry queue put`, `tail` and `delete`. Inside a stage, the first two act on that stage's own queues."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skerry_console.options import Cluster, Context, Namespace
from skerry_console.session import session

if TYPE_CHECKING:
    from skerry_client import Client

app = typer.Typer(
    help="Put messages on a Data Queue, watch it, or delete it.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def put(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A global queue or, inside a stage, one of its own.")],
    key: Annotated[str | None, typer.Option(help="The key of every message: a whole number, or else text.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Send all of standard input as one message of bytes.")] = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Send each line of JSON on standard input as a message."""
    with _queue_session(cluster, namespace, context) as (client, island):
        from skerry_client import Refused
        from skerry_console.messages import read_lines, read_raw
        from skerry_engines.commands import own_queue

        typed = int(key) if key and re.fullmatch(r"0|-?[1-9][0-9]{0,99}", key) else key
        with own_queue(island, name, "publishes") if island else client.publishing(name) as queue:
            if raw:
                queue.put(read_raw(sys.stdin.buffer), typed)
                return
            for number, line in read_lines(sys.stdin.buffer):
                try:
                    queue.put(json.loads(line.decode("utf-8-sig")), typed)
                except (ValueError, RecursionError) as error:
                    raise Refused(f"line {number} {_fault(error)}; for bytes, use --raw") from None


def _fault(error: Exception) -> str:
    what = f"is not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else f"fails: {error}"
    return f"{what}. The lines before it were sent"


@app.command()
def tail(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A global queue, BLOCK/QUEUE or, inside a stage, one of its own.")
    ],
    from_start: Annotated[bool, typer.Option("--from-start", help="Start with the oldest message kept.")] = False,
    count: Annotated[int | None, typer.Option(min=0, max=sys.maxsize, help="Stop after this many messages.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0, help="Stop after this many seconds of silence.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print bytes as they are, and text without quotes.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Print each message's key and sender too.")] = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Print each message as a line of JSON, as it comes."""
    if raw and full:
        raise typer.BadParameter("it cannot go with --raw", param_hint="--full")
    with _queue_session(cluster, namespace, context) as (client, island), ExitStack() as cleanup:
        from skerry_client import Refused
        from skerry_console.messages import shown
        from skerry_console.output import err
        from skerry_engines.commands import own_queue
        from skerry_queues.subscriber import until_ended

        if island and from_start:
            raise Refused("inside a stage, the block says where a queue is read from; see `fromStart`")
        if own := island and cleanup.enter_context(own_queue(island, name, "subscribes")):
            messages = until_ended(own.get, timeout)
        else:
            messages = client.tail(
                name, from_start=from_start, timeout=timeout, on_missed=lambda n: err.say(f"skerry: {n} missed")
            )
        printed = 0
        for message in islice(messages, count):
            sys.stdout.buffer.write(shown(message, raw=raw, full=full))
            sys.stdout.buffer.flush()
            printed += 1
        if own:
            own.settle()
        if count and printed < count:
            raise Refused(f"only {printed} of {count} messages came")


@app.command()
def delete(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A global queue.")],
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Delete a global queue and its messages, unless a block that has not ended names it."""
    with session(cluster, namespace, context) as client:
        client.delete_queue(name)


@contextmanager
def _queue_session(cluster: bool, namespace: str | None, context: str | None) -> Iterator[tuple["Client", Path | None]]:
    """The client, and the stage's island if this runs inside a stage and no cluster is named."""
    with session(cluster, namespace, context) as client:
        from skerry_client import Refused
        from skerry_client.queues import refusing
        from skerry_engines.commands import enclosing_island
        from skerry_engines.errors import EngineError

        try:
            with refusing():
                yield client, None if client.on_cluster else enclosing_island()
        except EngineError as error:
            raise Refused(str(error)) from None
