"""The engine that moves data from another tier into the buffer."""

from skerry_buffer.files import private_copy
from skerry_engines.context import Context


def recall(ctx: Context) -> None:
    private_copy(ctx.inputs["source"], ctx.outputs["data"])
