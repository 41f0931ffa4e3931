"""FITS random groups, a few rows at a time. Astropy would scale the whole array in memory."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.formats import reader
from skerry_radio.store import Array

NUMBER_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


class RandomGroups:
    def __init__(self, path: Path, header: Any, offset: int) -> None:
        self._path, self._header, self._offset = path, header, offset
        numbers = range(header["NAXIS"], 1, -1)
        # In NumPy's order. The name of an axis may carry a projection, as RA---SIN does.
        self._axes = [(header.get(f"CTYPE{n}", "").strip().upper().split("-")[0], n) for n in numbers]
        self.parameter_names = [header[f"PTYPE{n + 1}"].strip().upper() for n in range(header["PCOUNT"])]
        number = NUMBER_TYPES[header["BITPIX"]]
        shape = tuple(header[f"NAXIS{n}"] for n in numbers)
        self._group = np.dtype([("parameters", number, (header["PCOUNT"],)), ("array", number, shape)])

    def chunks(self) -> Iterator[Array]:
        total, step = self._header["GCOUNT"], max(1, reader.CHUNK_BYTES // self._group.itemsize)
        for start in range(0, total, step):
            offset = self._offset + start * self._group.itemsize
            yield np.fromfile(self._path, self._group, min(step, total - start), offset=offset)

    def axis(self, name: str) -> tuple[float, float, Array] | None:
        """Its reference value, its increment, and each pixel's distance from the reference pixel."""
        if (n := dict(self._axes).get(name)) is None:
            return None
        header = self._header
        pixels = np.arange(1, header[f"NAXIS{n}"] + 1) - header.get(f"CRPIX{n}", 1.0)
        return header.get(f"CRVAL{n}", 0.0), header.get(f"CDELT{n}", 1.0), pixels

    def parameter(self, groups: Array, name: str, default: float | None = None) -> Array:
        """Scaled, and summed where the file splits it in two for precision."""
        total = np.zeros(len(groups))
        places = [n for n, each in enumerate(self.parameter_names) if each.lstrip("_").split("-")[0] == name]
        if not places:
            if default is None:
                raise BadInput(f"{reader.name_of(self._path)} has no {name} among {', '.join(self.parameter_names)}")
            return total + default
        for n in places:
            scale, zero = self._header.get(f"PSCAL{n + 1}", 1.0), self._header.get(f"PZERO{n + 1}", 0.0)
            total += groups["parameters"][:, n].astype(np.float64) * scale + zero
        return total

    def array(self, groups: Array, axes: list[str]) -> Array:
        """Scaled, as (group, *axes). An axis that the file lacks has length 1."""
        raw = groups["array"]
        places = {name: place for place, (name, _) in enumerate(self._axes, start=1)}
        shape = [raw.shape[places[name]] if name in places else 1 for name in axes]
        if math.prod(shape) != math.prod(raw.shape[1:]):
            raise BadInput(f"{reader.name_of(self._path)} has an axis longer than 1 beside {', '.join(axes)}")
        present = [places[name] for name in axes if name in places]
        raw = np.moveaxis(raw, present, range(1, len(present) + 1)).reshape(len(raw), *shape)
        with np.errstate(over="ignore", invalid="ignore"):
            values: Array = raw.astype(np.float32) * self._header.get("BSCALE", 1) + self._header.get("BZERO", 0)
        if self._header["BITPIX"] > 0 and "BLANK" in self._header:
            values[raw == self._header["BLANK"]] = np.nan
        return values
