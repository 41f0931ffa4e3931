"""Reading version 2 Measurement Sets, without locking or writing to them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import arcae
import numpy as np
import pyarrow as pa

from skerry_radio.errors import BadInput
from skerry_radio.formats import reader
from skerry_radio.store import Array
from skerry_radio.visibilities import Field, Visibilities

CORRELATIONS = dict(enumerate(["I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"], start=1))
REFERENCES = {"FIELD_ID": "FIELD", "DATA_DESC_ID": "DATA_DESCRIPTION", "ANTENNA1": "ANTENNA", "ANTENNA2": "ANTENNA"}
FRAMES = {
    "J2000": ("FK5", 2000.0),
    "ICRS": ("ICRS", None),
    "B1950": ("FK4", 1950.0),
    "B1950_VLA": ("FK4", 1950.0),
    "APP": ("GAPPT", None),
}


def refuse_variables(path: Path) -> None:
    """casacore expands variables in a path, even through a link, and would open another set."""
    if os.path.expandvars(real := str(path.resolve())) != real:
        raise BadInput(f"casacore takes the `$` in {real!r} for an environment variable. Use a path without it")


class MeasurementSet:
    """A Reader whose windows are the set's data descriptions."""

    def __init__(self, path: Path, field: str = "", column: str = "DATA") -> None:
        refuse_variables(path)
        self._path, self._name, self._column = path.resolve(), reader.name_of(path), column
        with self._table() as main:
            self._check_columns(main)
            field_ids = main.getcol("FIELD_ID") if main.nrow() else np.empty(0, int)
            names = self._strings("FIELD", "NAME")
            self._check_references(main)
            number = reader.choose_field({int(n): names[n] for n in np.unique(field_ids)}, field)
            descriptions = main.getcol("DATA_DESC_ID")
            is_raw = column == "DATA" and "CORRECTED_DATA" in main.columns()
        self._rows = {
            int(window): np.flatnonzero((field_ids == number) & (descriptions == window))
            for window in np.unique(descriptions[field_ids == number])
        }
        self.field = self._field(number, names[number])
        self.telescope = next(iter(self._strings("OBSERVATION", "TELESCOPE_NAME")), "")
        self.notes: Sequence[str] = ["Read from DATA, though the set also has CORRECTED_DATA."] if is_raw else []
        self.unapplied: Sequence[str] = self._unapplied_flags()
        self.antennas = [name or f"#{n}" for n, name in enumerate(self._strings("ANTENNA", "NAME"))]
        self.windows = {
            window: self._cell("SPECTRAL_WINDOW", "CHAN_FREQ", self._described(window, "SPECTRAL_WINDOW_ID"))
            for window in self._rows
        }

    def chunks(self) -> Iterator[Visibilities]:
        with self._table() as main:
            for window, rows in self._rows.items():
                codes = self._cell("POLARIZATION", "CORR_TYPE", self._described(window, "POLARIZATION_ID"))
                hands = reader.choose_hands([CORRELATIONS.get(code, f"type {code}") for code in codes])
                step = max(1, reader.CHUNK_BYTES // (12 * len(codes) * len(self.windows[window]) + 64))
                for start in range(0, len(rows), step):
                    yield self._chunk(main, window, rows[start : start + step], hands, len(codes))

    def _chunk(self, main: Any, window: int, rows: Array, hands: list[int], correlations: int) -> Visibilities:
        def read(column: str) -> Any:
            return main.getcol(column, index=(rows,))

        data, described = read(self._column), (len(self.windows[window]), correlations)
        if data.shape[1:] != described:
            raise BadInput(
                f"{self._name} is damaged: {self._column} has (channels, correlations) of {data.shape[1:]}, and data "
                f"description {window} gives {described}"
            )
        order = reader.rising(self.windows[window])
        flagged = read("FLAG")[..., hands].astype(bool) | read("FLAG_ROW").astype(bool)[:, None, None]
        weight = np.broadcast_to(read("WEIGHT")[:, None, hands], flagged.shape).copy()
        if "WEIGHT_SPECTRUM" in main.columns():
            # The column often exists with some or all of its cells empty.
            filled = np.asarray(main.row_shapes("WEIGHT_SPECTRUM", index=(rows,)).is_valid())
            if filled.any():
                weight[filled] = main.getcol("WEIGHT_SPECTRUM", index=(rows[filled],))[..., hands]
        weight[flagged] = 0
        return Visibilities(
            window=window,
            channels=np.arange(len(order)),
            frequencies=self.windows[window][order],
            time=read("TIME"),
            antenna1=read("ANTENNA1"),
            antenna2=read("ANTENNA2"),
            uvw=read("UVW"),
            data=data[..., hands][:, order].astype(np.complex64, copy=False),
            weight=weight[:, order],
        )

    def _check_columns(self, main: Any) -> None:
        columns = main.columns()
        if "UVW" not in columns:
            raise BadInput(f"{self._name} is a CASA table, but not a Measurement Set: it has no UVW column")
        held = [name for name in columns if main.getcoldesc(name)["valueType"].endswith("complex")]
        if self._column not in held:
            choices = ", ".join(held) or "none"
            raise BadInput(f"{self._name} has no visibilities in {self._column}. `column` can be: {choices}")
        print(f"reading {self._column} of {self._name}, which has {', '.join(held)}")

    def _check_references(self, main: Any) -> None:
        for column, subtable in REFERENCES.items() if main.nrow() else ():
            with self._table(subtable) as table:
                numbers = main.getcol(column)
                if numbers.min() < 0 or numbers.max() >= table.nrow():
                    raise BadInput(
                        f"{self._name} is damaged: {column} names rows that {subtable} does not have. "
                        "Was it copied without its table.lock files, which hold the row counts?"
                    )

    def _unapplied_flags(self) -> list[str]:
        """The telescope's own flags are imported as commands, which reach FLAG only when CASA runs them."""
        if not (self._path / "FLAG_CMD").exists():
            return []
        with self._table("FLAG_CMD") as commands:
            waiting = commands.nrow() - np.count_nonzero(commands.getcol("APPLIED")) if commands.nrow() else 0
        return [f"FLAG_CMD (APPLIED is false in {waiting} of its rows)"] if waiting else []

    def _field(self, number: int, name: str) -> Field:
        with self._table("FIELD") as fields:
            measure = fields.getcolkeywords("PHASE_DIR").get("MEASINFO", {})
            is_moving = "EPHEMERIS_ID" in fields.columns() and fields.getcol("EPHEMERIS_ID")[number] >= 0
        if is_moving:  # PHASE_DIR is then an offset from the ephemeris
            raise BadInput(f"field {name} follows an ephemeris. Rephase it to a fixed place")
        reference = measure.get("Ref", "J2000")
        if "VarRefCol" in measure:
            reference = self._cell("FIELD", measure["VarRefCol"], number)
            if "TabRefCodes" in measure:
                reference = dict(zip(measure["TabRefCodes"], measure["TabRefTypes"], strict=True))[reference]
        if reference not in FRAMES:
            raise BadInput(f"field {name} is phased in frame {reference}. Rephase it to one of: {', '.join(FRAMES)}")
        polynomial = self._cell("FIELD", "PHASE_DIR", number)
        if polynomial[1:].any():
            raise BadInput(f"field {name} moves: its PHASE_DIR is a polynomial in time. Rephase it to a fixed place")
        ra, dec = np.degrees(polynomial[0])
        frame, equinox = FRAMES[reference]
        return Field(name=name, ra=ra % 360, dec=dec, frame=frame, equinox=equinox)

    def _described(self, window: int, column: str) -> int:
        return int(self._cell("DATA_DESCRIPTION", column, window))

    def _cell(self, subtable: str, column: str, row: int) -> Any:
        with self._table(subtable) as table:
            if not 0 <= row < table.nrow():
                raise BadInput(f"{self._name} is damaged: it names row {row} of {subtable}, which has {table.nrow()}")
            return table.getcol(column, index=(slice(row, row + 1),))[0]

    def _strings(self, subtable: str, column: str) -> list[str]:
        with self._table(subtable) as table:
            return [text.strip() for text in table.getcol(column)] if table.nrow() else []

    @contextmanager
    def _table(self, subtable: str = "") -> Iterator[Any]:
        try:
            # Through a link, since arcae takes only paths in UTF-8.
            with TemporaryDirectory() as folder:
                (link := Path(folder, "observation.ms")).symlink_to(self._path)
                with arcae.table(str(link / subtable), lockoptions="nolock", cache_size=32) as table:
                    yield table
        except pa.ArrowException as error:
            raise BadInput(f"cannot read the {subtable or 'main'} table of {self._name}: {error}") from error
