"""Commands that move data."""

from pathlib import Path
from typing import Annotated

import typer

from skerry_console.options import Block, Cluster, Context, Namespace, Overwrite
from skerry_console.session import session


def upload(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A file or a folder.", readable=False)],
    destination: Annotated[
        str | None, typer.Argument(metavar="DEST", help="Its path among the imports. A final / names its folder.")
    ] = None,
    overwrite: Overwrite = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Copy a file or a folder to the buffer's imports.

    Prints the url by which a block can name it. If it is cut off, the same command goes on from there.
    """
    with session(cluster, namespace, context) as client:
        from skerry_console.output import err, out
        from skerry_console.progress import Progress

        with Progress(err).shown() as progress:
            url = client.upload(source, destination, overwrite=overwrite, on_transfer=progress.on_transfer)
        out.say(url)


def download(
    block: Block,
    product: Annotated[str | None, typer.Argument(metavar="PRODUCT", help="STAGE.OUTPUT. By default all.")] = None,
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to put them.")] = Path(),
    delivery: Annotated[str | None, typer.Option(help="An earlier run's, as `skerry products` names it.")] = None,
    overwrite: Overwrite = False,
    cluster: Cluster = False,
    namespace: Namespace = None,
    context: Context = None,
) -> None:
    """Copy a block's products, and verify them.

    Each goes to a subfolder of its name, which is printed. If it is cut off, the same command goes on from there.
    """
    with session(cluster, namespace, context) as client:
        from skerry_console.output import err, out
        from skerry_console.progress import Progress

        with Progress(err).shown() as progress:
            places = client.download(
                block, product, folder, delivery=delivery, overwrite=overwrite, on_transfer=progress.on_transfer
            )
        out.say("\n".join(map(str, places.values())))
