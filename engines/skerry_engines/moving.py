"""The engines that move data from another tier into the buffer."""

from skerry_buffer.copying import LocalCopy
from skerry_buffer.entries import as_tree
from skerry_buffer.products import local_record
from skerry_buffer.scanning import scan
from skerry_buffer.sources import list_source
from skerry_engines.context import Context
from skerry_engines.transfers.errors import transfer
from skerry_model.product import DATA_FOLDER


def recall(ctx: Context, product: bool = False) -> None:
    """Copy the input `source`. If that is a product's folder, copy its data, and hold that against its record."""
    source = ctx.inputs["source"].resolve()
    with transfer("copy", "its input from cold storage"):
        if product:
            local_record(str(source), required=True)
        LocalCopy().copy(
            lambda: list_source(source / DATA_FOLDER) if product else as_tree(scan(source)), ctx.outputs["data"]
        )
