"""Commands that look at a workflow without running it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skerry_console.options import Cluster, Context, File, Namespace, Settings, parameters
from skerry_console.session import session


def validate(
    file: File,
    settings: Settings = None,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Check a file, and list all its errors.

    With --cluster, the API server is also asked whether it would take the blocks.
    """
    with session(cluster, namespace, context) as client:
        from skerry_console.output import out

        for manifest in client.validate(file, parameters(settings)):
            count = len(manifest.plan.stages)
            out.say(f"{manifest.name} is valid, with {count} stage{'s' * (count > 1)}")


def graph(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A YAML file, or the name of a block that was run.")],
    format: Annotated[Literal["text", "mermaid", "dot", "svg"], typer.Option(help="The notation.")] = "text",
    settings: Settings = None,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Draw a workflow, with its control, data and queue links."""
    with session(cluster, namespace, context) as client:
        from skerry_client.graph import FORMATS, graph_of
        from skerry_client.manifests import read_file
        from skerry_console.output import out

        if not settings and not Path(file).is_file() and file in [each.name for each in client.blocks()]:
            plans = {file: client.plan(file)}
        else:
            plans = {each.name: each.plan for each in read_file(Path(file), parameters(settings))}
        out.say(FORMATS[format](graph_of(plans)).rstrip("\n"))
