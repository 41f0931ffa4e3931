"""What the readers of all formats have in common."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.store import Array
from skerry_radio.visibilities import Field, Visibilities

CHUNK_BYTES = 32 << 20
STOKES_I_RECIPES = (("I",), ("RR", "LL"), ("XX", "YY"), ("RR",), ("LL",), ("XX",), ("YY",))
VISIBILITY_TABLES = {"UV_DATA", "AIPS UV"}  # of FITS-IDI and FITAB


class Reader(Protocol):
    telescope: str
    field: Field
    antennas: list[str]
    windows: dict[int, Array]  # each spectral window's frequencies, in the file's order
    notes: Sequence[str]  # what an image's reader must know of the data
    unapplied: Sequence[str]  # its tables that would change the data, and that `chunks` does not apply

    def chunks(self) -> Iterator[Visibilities]:
        """The field's rows, about CHUNK_BYTES at a time, each with a whole window. They may hold NaNs."""


def name_of(path: Path) -> str:
    """For messages, which must be text even if the name is not UTF-8."""
    return os.fsencode(path.name).decode(errors="replace")


def choose_hands(correlations: Sequence[str]) -> list[int]:
    """The places of the correlations that make Stokes I."""
    for recipe in STOKES_I_RECIPES:
        if set(recipe) <= set(correlations):
            return [correlations.index(hand) for hand in recipe]
    raise BadInput(f"Stokes I needs I, RR, LL, XX or YY, and the observation has only {', '.join(correlations)}")


def choose_field(names: Mapping[int, str], wanted: str) -> int:
    """The index of the field that `wanted` gives by name or number. A lone field need not be named."""
    if not names:
        raise BadInput("the observation holds no visibilities")
    matches = [number for number, name in names.items() if not wanted or name == wanted]
    matches = matches or [number for number in names if str(number) == wanted]
    if len(matches) == 1:
        return matches[0]
    problem = f"{len(matches) or 'no'} fields" + (f" called {wanted!r}" if wanted else "")
    listing = ", ".join(f"{number} ({name})" for number, name in names.items())
    raise BadInput(f"the observation has {problem}. Set `field` to the name or number of one of: {listing}")


def rising(frequencies: Array) -> Array:
    """The order that sorts a window's channels by frequency."""
    if not (np.isfinite(frequencies) & (frequencies > 0)).all():
        raise BadInput(f"the observation has a channel at {frequencies.min()} Hz: its frequency set-up is damaged")
    return np.argsort(frequencies, kind="stable")
