"""The `skerry` command."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(add_completion=False)


@app.callback()
def skerry() -> None:
    """Runs ProcessingBlocks."""


@app.command()
def run(
    file: Path,
    parameters: Annotated[list[str] | None, typer.Option("-p")] = None,
    cpus: float | None = None,
    json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Run the blocks in FILE."""
    import asyncio
    import signal

    from skerry_model.manifest import Typed, read_manifests
    from skerry_model.problems import Invalid
    from skerry_model.status import BlockStatus
    from skerry_operator.laptop import Laptop, Order

    given: dict[str, Any] = {each.partition("=")[0]: Typed(each.partition("=")[2]) for each in parameters or []}
    paths = {str(each): str(Path(each).absolute()) for each in given.values() if each and Path(each).exists()}
    try:
        manifests = read_manifests(file.read_bytes(), str(file), given)
    except Invalid as invalid:
        print(invalid, file=sys.stderr)
        raise typer.Exit(2) from None

    async def see_out() -> list[BlockStatus]:
        async with Laptop(Path(os.environ.get("SKERRY_HOME", ".skerry")), cpus) as laptop:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, laptop.interrupt)
            orders = [Order(each.name, each.spec, str(file.absolute().parent), paths) for each in manifests]
            return await laptop.run(orders, lambda _: None)

    statuses = asyncio.run(see_out())
    for status in statuses:
        print(status.name, status.phase, status.message, *status.products.values(), file=sys.stderr)
        if json:
            print(status.model_dump_json())
    phases = {status.phase for status in statuses}
    raise typer.Exit(1 if "Failed" in phases else 130 if "Cancelled" in phases else 0)


def main() -> None:
    app()
