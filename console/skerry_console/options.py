"""The options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from skerry_client.manifests import Parameters

File = Annotated[Path, typer.Argument(metavar="FILE", help="A YAML file of ProcessingBlocks.", readable=False)]
Block = Annotated[str, typer.Argument(metavar="BLOCK", help="A block's name.")]
Stage = Annotated[str | None, typer.Argument(metavar="STAGE", help="A stage, a group or an instance.")]
Settings = Annotated[
    list[str] | None, typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Set a parameter. Repeatable.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, an object a line.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there, and delete all else in it.")]
Cpus = Annotated[float | None, typer.Option(min=0.001, max=1e6, help="How many CPUs of this machine to use.")]

Cluster = Annotated[bool, typer.Option("--cluster", help="Act on the current kubectl context.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Act on this namespace of the cluster.")]
Context = Annotated[str | None, typer.Option("--context", help="Act on this kubectl context.")]


def parameters(settings: list[str] | None) -> "Parameters":
    from skerry_model.compiler.parameters import Typed

    given = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not name or not equals:
            raise typer.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="-p")
        if setting != setting.encode(errors="replace").decode():
            raise typer.BadParameter(f"{setting!r} is not UTF-8", param_hint="-p")
        given[name] = Typed(value)
    return given
