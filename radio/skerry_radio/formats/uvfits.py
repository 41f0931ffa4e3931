"""Reading UVFITS, as AIPS, CASA, MIRIAD and others write it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from skerry_radio.errors import BadInput
from skerry_radio.formats import aips_tables, reader
from skerry_radio.formats.aips_flags import FlagTable
from skerry_radio.formats.random_groups import RandomGroups
from skerry_radio.store import Array
from skerry_radio.visibilities import SPEED_OF_LIGHT, Field, Visibilities

CORRELATIONS = {1: "I", 2: "Q", 3: "U", 4: "V"} | {
    -code: name for code, name in enumerate(["RR", "LL", "RL", "LR", "XX", "YY", "XY", "YX"], start=1)
}
JD_OF_MJD_ZERO = 2_400_000.5
# An antenna's identity is its subarray, from 0, times this, plus its number.
SUBARRAY = 1 << 16
# Farther than any antenna has been from another, and shorter than any array in wavelengths.
MAX_LIGHT_SECONDS = 2


class UVFits:
    """A Reader with one window for each IF of each frequency set-up."""

    def __init__(self, path: Path, field: str = "", column: str = "DATA") -> None:
        if column != "DATA":
            raise BadInput(f"{reader.name_of(path)} is UVFITS, which has no {column} column. Set `column` to DATA")
        self._name = reader.name_of(path)
        self.notes: Sequence[str] = ()
        self._header, offset, tables, dates = _open(path)
        self._tables = {(table.name, table.version): table.rows for table in tables}
        self.unapplied: Sequence[str] = aips_tables.unapplied_calibration(tables)
        try:
            self._groups = RandomGroups(path, self._header, offset)
            self._describe(field)
            flags = [table for table in tables if table.name == "AIPS FG"]
            self._flags = FlagTable(self._name, flags, self._source_id, dates) if flags else None
        except KeyError as error:
            raise BadInput(f"{reader.name_of(path)} lacks a keyword or column that UVFITS needs: {error}") from None

    def _describe(self, field: str) -> None:
        self.telescope = str(self._header.get("TELESCOP", "")).strip()
        self._reference_frequency = self._axis("FREQ")[0]

        setups, identities, lengths = self._survey()
        rows = {int(row["ID. NO."]): row for row in self._tables.get(("AIPS SU", 1), [])}
        if "SOURCE" not in self._groups.parameter_names and len(rows) > 1:
            rows = {}
        names = {n: str(rows[n]["SOURCE"] if n in rows else self._header.get("OBJECT", "")).strip() for n in setups}
        self._source = reader.choose_field(names, field)
        source = rows.get(self._source)
        if source is None and max(len(setups), len(rows)) > 1:
            raise BadInput(f"{self._name} has several fields, and no AIPS SU table gives the place of {self._source}")
        # A file of one source need not say which number it had.
        self._source_id = self._source if source is not None or "SOURCE" in self._groups.parameter_names else None
        self.field = self._field(names[self._source], source)
        self._metres = self._metres_per_unit(lengths)
        self._identities = np.array(identities)
        self.antennas = [self._antenna_name(identity) for identity in identities]
        is_lone = len(set().union(*setups.values())) == 1
        self._bands = [
            (setup, n, each)
            for setup in sorted(setups[self._source])
            for n, each in enumerate(self._frequencies(setup, source, is_lone=is_lone))
        ]
        self.windows = {window: frequencies for window, (_, _, frequencies) in enumerate(self._bands)}

    def chunks(self) -> Iterator[Visibilities]:
        first, step, pixels = self._axis("STOKES")
        codes = np.rint(first + step * pixels).astype(int)
        hands = reader.choose_hands([CORRELATIONS.get(code, f"type {code}") for code in codes])
        for chunk in self._groups.chunks():
            chunk = chunk[self._numbers(chunk, "SOURCE") == self._source]
            for setup in sorted({setup for setup, _, _ in self._bands}):
                groups = chunk[self._numbers(chunk, "FREQSEL") == setup]
                values = self._groups.array(groups, ["IF", "FREQ", "STOKES", "COMPLEX"])[:, :, :, hands]
                yield from self._windows(groups, values, setup, codes[hands])

    def _windows(self, groups: Array, values: Array, setup: int, stokes: Array) -> Iterator[Visibilities]:
        parameter, identities = self._groups.parameter, self._antennas(groups)
        antenna1, antenna2 = np.searchsorted(self._identities, identities)
        time = (parameter(groups, "DATE") - JD_OF_MJD_ZERO) * 86400
        if values.shape[-1] > 2:
            weight = values[..., 2]
        else:
            weight = np.full(values.shape[:-1], parameter(groups, "WEIGHT", 1.0)[:, None, None, None], np.float32)
        if self._flags:
            subarray, numbers = np.divmod(identities, SUBARRAY)
            self._flags.apply(weight, time, subarray[0] + 1, numbers, self._frequency_id(setup), stokes)
        # Baselines point the other way in a Measurement Set, which also conjugates the data.
        uvw = -self._metres * np.column_stack([parameter(groups, name) for name in ("UU", "VV", "WW")])
        for window, (band_setup, number, frequencies) in enumerate(self._bands):
            if band_setup != setup:
                continue
            order = reader.rising(frequencies)
            band = values[:, number, order]
            data = np.ascontiguousarray(band[..., :2]).view(np.complex64)[..., 0].conj()
            yield Visibilities(
                window=window,
                channels=np.arange(len(order)),
                frequencies=frequencies[order],
                time=time,
                antenna1=antenna1,
                antenna2=antenna2,
                uvw=uvw,
                data=data,
                weight=weight[:, number, order],
            )

    def _frequency_id(self, setup: int) -> int:
        table = self._tables.get(("AIPS FQ", 1), [])
        return int(table[0]["FRQSEL"]) if len(table) == 1 and "FREQSEL" not in self._groups.parameter_names else setup

    def _survey(self) -> tuple[dict[int, set[int]], list[int], Array]:
        """One pass for each source's frequency set-ups, the antennas in use, and a sample of baseline lengths."""
        setups: dict[int, set[int]] = {}
        identities: set[int] = set()
        lengths = [np.empty(0)]
        for groups in self._groups.chunks():
            sources, selected = self._numbers(groups, "SOURCE"), self._numbers(groups, "FREQSEL")
            for source in np.unique(sources).tolist():
                setups.setdefault(source, set()).update(np.unique(selected[sources == source]).tolist())
            identities.update(np.unique(self._antennas(groups)).tolist())
            length = np.hypot(self._groups.parameter(groups, "UU"), self._groups.parameter(groups, "VV"))
            lengths.append(length[np.isfinite(length) & (length > 0)][:1000].copy())
        return dict(sorted(setups.items())), sorted(identities), np.concatenate(lengths)

    def _numbers(self, groups: Array, name: str) -> Array:
        return np.rint(self._groups.parameter(groups, name, 1)).astype(int)

    def _antennas(self, groups: Array) -> Array:
        """The identities of each row's two antennas, as (2, row)."""
        if {"ANTENNA1", "ANTENNA2"} <= set(self._groups.parameter_names):
            pair = np.stack([self._numbers(groups, "ANTENNA1"), self._numbers(groups, "ANTENNA2")])
            subarray = np.maximum(self._numbers(groups, "SUBARRAY") - 1, 0)
        else:
            hundredths = np.rint(100 * np.nan_to_num(self._groups.parameter(groups, "BASELINE"))).astype(int)
            code, subarray = np.divmod(hundredths, 100)
            pair = np.where(code > 65535, np.divmod(code - 65536, 2048), np.divmod(code, 256))
        return np.asarray(subarray * SUBARRAY + pair)

    def _antenna_name(self, identity: int) -> str:
        subarray, number = divmod(identity, SUBARRAY)
        table = self._tables.get(("AIPS AN", subarray + 1), [])
        name = next((str(row["ANNAME"]).strip() for row in table if row["NOSTA"] == number), "") or str(number)
        return f"{name}/{subarray + 1}" if subarray else name

    def _metres_per_unit(self, lengths: Array) -> float:
        name = next((name for name in self._groups.parameter_names if name.startswith("UU")), "")
        if name.endswith("NCP"):
            raise BadInput(f"{self._name} has baselines in the NCP projection. Recompute them for SIN")
        if not len(lengths) or np.median(lengths) < MAX_LIGHT_SECONDS:
            return SPEED_OF_LIGHT
        # -L marks wavelengths inside AIPS, but some writers keep the name for seconds.
        if name.startswith("UU-L"):
            return SPEED_OF_LIGHT / self._reference_frequency
        raise BadInput(f"{self._name} has baselines of about {np.median(lengths):.3g}, which cannot be light seconds")

    def _frequencies(self, setup: int, source: Any, *, is_lone: bool) -> Array:
        """As (IF, channel), in the file's order. A lone set-up need not have its table row's number."""
        reference, increment, pixels = self._axis("FREQ")
        count = len(axis[2]) if (axis := self._groups.axis("IF")) else 1
        table = self._tables.get(("AIPS FQ", 1), [])
        row = table[0] if is_lone and len(table) == 1 else next((row for row in table if row["FRQSEL"] == setup), None)
        if row is None and not is_lone:
            raise BadInput(f"{self._name} has several frequency set-ups, and no AIPS FQ table gives number {setup}")
        if row is None and count == 1 and not len(table):
            offsets, widths = np.zeros(1), np.array([increment])
        elif row is None or np.size(row["IF FREQ"]) != count:
            raise BadInput(f"{self._name} has {count} IFs, and no AIPS FQ table gives their frequencies")
        else:
            offsets, widths = (np.atleast_1d(row[name]).astype(np.float64) for name in ("IF FREQ", "CH WIDTH"))
            # Most writers sign the widths. One that does not gives itself away by a falling axis.
            if increment < 0 and (widths > 0).all():
                sidebands = np.atleast_1d(row["SIDEBAND"])
                widths = np.where(sidebands == sidebands[0], -widths, widths)
            # The table has single precision, and the header double.
            widths = np.where((widths == 0) | (widths == np.float32(increment)), increment, widths)
        if source is not None and "FREQOFF" in source.array.names and np.size(source["FREQOFF"]) == count:
            offsets = offsets + source["FREQOFF"]
        return np.asarray(reference + offsets[:, None] + widths[:, None] * pixels)

    def _field(self, name: str, source: Any) -> Field:
        header = self._header
        epoch = header.get("EQUINOX", header.get("EPOCH"))
        if source is not None:
            ra, dec, epoch = source["RAEPO"], source["DECEPO"], source["EPOCH"] or epoch
        elif self._groups.axis("RA") is None and "OBSRA" in header:
            ra, dec = header["OBSRA"], header["OBSDEC"]
        else:
            ra, dec = self._axis("RA")[0], self._axis("DEC")[0]
        frame = str(header.get("RADESYS", header.get("RADECSYS", ""))).strip().upper()
        equinox = float(str(epoch or (1950 if frame.startswith("FK4") else 2000)).lstrip("JB"))
        if equinox < 0:
            frame = "GAPPT"
        elif frame not in ("ICRS", "FK5", "FK4", "FK4-NO-E", "GAPPT"):
            frame = "FK4" if equinox < 1984 else "FK5"
        return Field(name=name, ra=ra % 360, dec=dec, frame=frame, equinox=equinox if "FK" in frame else None)

    def _axis(self, name: str) -> tuple[float, float, Array]:
        if (axis := self._groups.axis(name)) is None:
            raise BadInput(f"{self._name} has no {name} axis")
        return axis


def _open(path: Path) -> tuple[Any, int, list[aips_tables.Table], list[Any]]:
    """The primary header, where its groups start, the tables, and the dates from which their times may count."""
    try:
        with fits.open(path, memmap=False) as file:
            header, offset = file[0].header, file[0].fileinfo()["datLoc"]
            names = {hdu.name for hdu in file}
            _check_is_whole(path, file[-1].fileinfo())
            tables = [aips_tables.Table.of(hdu) for hdu in file if hdu.name in aips_tables.READ]
            dates = [header.get("DATE-OBS"), *(hdu.header.get("RDATE") for hdu in file if hdu.name == "AIPS AN")]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise BadInput(f"{reader.name_of(path)} is damaged or cut short: {error}") from error
    if names & reader.VISIBILITY_TABLES:
        raise BadInput(
            f"{reader.name_of(path)} keeps its visibilities in a table (FITS-IDI or FITAB). Convert it to UVFITS"
        )
    return header, offset, tables, dates


def _check_is_whole(path: Path, last: dict[str, Any]) -> None:
    """Astropy only warns of a table that breaks off, and that or the next may hold the flags."""
    end = last["datLoc"] + last["datSpan"]
    if (missing := end - path.stat().st_size) > 0:
        raise ValueError(f"at least {missing:,} bytes are missing")
    with path.open("rb") as file:
        file.seek(end)
        if file.read(2880).strip(b"\0 \n"):
            raise ValueError(f"what follows byte {end:,} is not a whole table")
