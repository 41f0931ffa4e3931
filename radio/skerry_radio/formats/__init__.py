"""Observations as telescopes write them."""

from pathlib import Path

from skerry import Context
from skerry_radio.formats.locate import locate
from skerry_radio.formats.measurement_set import MeasurementSet
from skerry_radio.formats.reader import Reader
from skerry_radio.formats.received import Received
from skerry_radio.formats.uvfits import UVFits
from skerry_radio.receive.recording import segments


def open_observation(path: Path, scratch: Path, field: str = "", column: str = "DATA") -> Reader:
    """Open one field of the observation at or under `path`, unpacking it into `scratch` if it is packed."""
    if path.is_dir() and segments(path):
        return Received(path, field, column)
    found = locate(path, scratch)
    return MeasurementSet(found, field, column) if found.is_dir() else UVFits(found, field, column)


def given(ctx: Context) -> Path:
    """A stage's in/observation, or else its in/simulation."""
    return ctx.inputs["observation" if "observation" in ctx.inputs else "simulation"]
