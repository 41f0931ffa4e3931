"""Observations as telescopes write them."""

from pathlib import Path

from skerry_radio.formats.locate import locate
from skerry_radio.formats.measurement_set import MeasurementSet
from skerry_radio.formats.reader import Reader
from skerry_radio.formats.uvfits import UVFits


def open_observation(path: Path, scratch: Path, field: str = "", column: str = "DATA") -> Reader:
    """Open one field of the observation at or under `path`, unpacking it into `scratch` if it is packed."""
    found = locate(path, scratch)
    return MeasurementSet(found, field, column) if found.is_dir() else UVFits(found, field, column)
