"""Commands that start and stop blocks."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skerry_console.options import Block, Cluster, Context, Cpus, File, Json, Namespace, Settings, parameters
from skerry_console.session import CANCELLED, exit_code, session

if TYPE_CHECKING:
    from skerry_console.progress import Progress
    from skerry_model.status import BlockStatus

Blocks = Annotated[list[str], typer.Argument(metavar="BLOCK", help="Blocks' names.")]


def run(
    file: File,
    settings: Settings = None,
    cpus: Cpus = None,
    json: Json = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Run the blocks in a file, with live progress.

    A block whose last run was cut off goes on from there. Exits with 0 if all succeeded, 1 if one failed, 2 if the
    file is invalid, and 130 if one was cancelled.
    """
    with session(cluster, namespace, context, cpus) as client:
        given = parameters(settings)
        _run_with_progress(
            lambda shown: client.run(file, given, on_status=shown.on_status, on_transfer=shown.on_transfer), json
        )


def rerun(
    block: Block,
    failed: Annotated[bool, typer.Option("--failed", help="Keep every success, even if its program changed.")] = False,
    start: Annotated[str | None, typer.Option("--from", metavar="STAGE", help="Run it and all that follows.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Take the spec from here.", readable=False)] = None,
    settings: Settings = None,
    cpus: Cpus = None,
    json: Json = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Run a block again, keeping what has not changed."""
    if failed and start is not None:
        raise typer.BadParameter("give --failed or --from, not both")
    with session(cluster, namespace, context, cpus) as client:

        def again(shown: "Progress") -> list["BlockStatus"]:
            status = client.rerun(
                block,
                parameters(settings),
                file=file,
                failed=failed,
                from_stage=start,
                on_status=shown.on_status,
                on_transfer=shown.on_transfer,
            )
            return [status]

        _run_with_progress(again, json)


def _run_with_progress(start: Callable[["Progress"], list["BlockStatus"]], json: bool) -> None:
    from skerry_console.output import err, out
    from skerry_console.progress import Progress

    progress = Progress(err)
    try:
        with progress.shown():
            statuses = start(progress)
        code = exit_code(statuses)
    except KeyboardInterrupt:
        statuses, code = list(progress.statuses.values()), CANCELLED
    progress.conclude(statuses)
    if json:
        out.json(statuses)
    raise typer.Exit(code)


def cancel(blocks: Blocks, cluster: Cluster = False, namespace: Namespace = None, context: Context = None) -> None:
    """Stop blocks, and wait until they have ended."""
    with session(cluster, namespace, context) as client:
        from skerry_console.output import out

        for block in blocks:
            phase = client.cancel(block).phase
            out.say(f"{block} is cancelled" if phase == "Cancelled" else f"{block} had already ended: {phase}")


def finish(blocks: Blocks, cluster: Cluster = False, namespace: Namespace = None, context: Context = None) -> None:
    """End real-time blocks gracefully: their running stages get SIGTERM, and what they wrote is published."""
    with session(cluster, namespace, context) as client:
        from skerry_console.output import out
        from skerry_console.wording import shortfalls

        statuses = [client.finish(block) for block in blocks]
        for status in statuses:
            out.say("\n  ".join([f"{status.name} has ended: {status.phase}", *shortfalls(status)]))
    raise typer.Exit(exit_code(statuses))


def delete(blocks: Blocks, cluster: Cluster = False, namespace: Namespace = None, context: Context = None) -> None:
    """Stop blocks, and remove all but their products."""
    with session(cluster, namespace, context) as client:
        from skerry_console.output import out

        for block in blocks:
            client.delete(block)
            out.say(f"{block} is deleted; its products stay, and any undelivered `keep` data is in imports/rescued")
