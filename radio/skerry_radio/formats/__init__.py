"""Observations as telescopes write them."""

from pathlib import Path

from skerry import Context
from skerry_radio.errors import BadInput
from skerry_radio.formats.locate import locate
from skerry_radio.formats.measurement_set import MeasurementSet
from skerry_radio.formats.reader import Reader, name_of
from skerry_radio.formats.received import Received
from skerry_radio.formats.uvfits import UVFits
from skerry_radio.receive.recording import segments


def open_observation(
    path: Path, scratch: Path, field: str = "", column: str = "DATA", ignore_unapplied: bool = False
) -> Reader:
    """Open one field of the observation at or under `path`, unpacking it into `scratch` if it is packed."""
    if not isinstance(ignore_unapplied, bool):
        raise BadInput(f"`ignore_unapplied` must be true or false, not {ignore_unapplied!r}")
    if path.is_dir() and segments(path):
        return Received(path, field, column)
    found = locate(path, scratch)
    reader: Reader = MeasurementSet(found, field, column) if found.is_dir() else UVFits(found, field, column)
    if tables := ", ".join(reader.unapplied):
        if not ignore_unapplied:
            raise BadInput(
                f"{name_of(found)} has tables that would change its data, and that Skerry does not apply: {tables}. "
                "Apply them first, or set `ignore_unapplied` to true (-p ignore_unapplied=true) to read it without them"
            )
        reader.notes = [*reader.notes, f"Read without applying: {tables}."]
    return reader


def given(ctx: Context) -> Path:
    """A stage's in/observation, or else its in/simulation."""
    return ctx.inputs["observation" if "observation" in ctx.inputs else "simulation"]
