"""Commands that report on blocks, during a run and after it."""

from typing import TYPE_CHECKING, Annotated

import typer

from skerry_console.options import Block, Cluster, Context, Json, Namespace, Stage
from skerry_console.session import exit_code, session

if TYPE_CHECKING:
    from skerry_client import Client


def list_(json: Json = False, cluster: Cluster = False, namespace: Namespace = None, context: Context = None) -> None:
    """List the blocks."""
    with session(cluster, namespace, context) as client:
        from skerry_console import wording
        from skerry_console.output import err, out

        blocks = client.blocks()
        if json:
            out.json(blocks)
        elif blocks:
            out.table(wording.BLOCK_HEADER, [wording.block_row(each) for each in blocks])
        else:
            err.say("There are no blocks.")


def status(
    block: Block,
    stage: Stage = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow the block, and exit as `run` would.")] = False,
    json: Json = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Show a block's stages, or the attempts at one."""
    if watch and stage is not None:
        raise typer.BadParameter("--watch follows a whole block; leave the stage out")
    with session(cluster, namespace, context) as client:
        from skerry_console import wording
        from skerry_console.output import out
        from skerry_console.progress import show_status

        if watch:
            _watch(client, block, json)
        elif json:
            out.json([client.status(block)] if stage is None else client.instances(block, stage))
        elif stage is None:
            show_status(out, client.status(block))
        else:
            rows = [row for each in client.instances(block, stage) for row in wording.instance_rows(each)]
            out.table(wording.INSTANCE_HEADER, rows)


def _watch(client: "Client", block: str, json: bool) -> None:
    from skerry_console.output import out
    from skerry_console.progress import Progress

    if json:
        for latest in client.watch(block):
            out.json([latest])
    else:
        with Progress(out).shown() as progress:
            for latest in client.watch(block):
                progress.on_status(latest)
        progress.conclude([latest])
    raise typer.Exit(exit_code([latest]))


def logs(
    block: Block,
    stage: Stage = None,
    index: Annotated[int | None, typer.Option(metavar="N", help="One instance of a forEach, from 0.")] = None,
    attempt: Annotated[int | None, typer.Option(metavar="N", help="That attempt, from 1, and not the latest.")] = None,
    member: Annotated[str | None, typer.Option(metavar="NAME", help="Another member, such as worker-0.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every attempt, hook and member.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the stage or block ends.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="The bytes as written, terminal escapes too.")] = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Print what programs wrote."""
    with session(cluster, namespace, context) as client:
        from skerry_console.log_lines import print_logs, print_raw

        texts = client.logs(
            block, stage, index=index, attempt=attempt, member=member, everything=everything, follow=follow
        )
        if raw:
            print_raw(texts)
        else:
            print_logs(texts, named=stage is None, detailed=everything)


def events(
    block: Block, json: Json = False, cluster: Cluster = False, namespace: Namespace = None, context: Context = None
) -> None:
    """List all that has happened in a block's run."""
    with session(cluster, namespace, context) as client:
        from skerry_console import wording
        from skerry_console.output import out

        if json:
            out.json(client.events(block))
        else:
            out.table(("TIME", "NODE", "EVENT", "DETAIL"), [wording.event_row(each) for each in client.events(block)])
