"""Applying an AIPS FG table. Each row flags the samples that match all its columns, and 0 matches anything."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.formats.aips_tables import Table
from skerry_radio.store import Array

MJD_ZERO = date(1858, 11, 17)
# The type and shape of each column's cells.
COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "SOURCE": (int, ()),
    "SUBARRAY": (int, ()),
    "FREQ ID": (int, ()),
    "ANTS": (int, (2,)),
    "TIME RANGE": (float, (2,)),
    "IFS": (int, (2,)),
    "CHANS": (int, (2,)),
    "PFLAGS": (bool, (4,)),
}


class FlagTable:
    """The highest version, as in AIPS: each starts as a copy of the one before, from which flags can be taken back."""

    def __init__(self, file: str, tables: Sequence[Table], source: int | None, dates: Sequence[Any]) -> None:
        """Times count from the first of `dates` that can be read. With no `source`, every source's flags apply."""
        version = max(table.version for table in tables)
        flags = np.concatenate([_read(file, table) for table in tables if table.version == version])
        self._flags = flags if source is None else flags[_matches(flags["SOURCE"], source)]
        start, end = self._flags["TIME RANGE"].T
        days = np.stack([np.where(start == 0, -np.inf, start), np.where((end == 0) & (start >= 0), np.inf, end)])
        # The ends are inclusive, and both they and the rows' times were rounded to single precision.
        days += np.array([[-1], [1]]) * (np.abs(days) + 1) * np.finfo(np.float32).eps / 2
        self._start, self._end = 86400 * (days + (_reference_day(file, dates) if np.isfinite(days).any() else 0))
        print(f"applying {len(self._flags)} flags from AIPS FG version {version} of {file}")

    def apply(self, weight: Array, time: Array, subarray: Array, antennas: Array, setup: int, stokes: Array) -> None:
        """Zero what is flagged in `weight`, which is (row, IF, channel, hand) in the file's order.

        `antennas` is (2, row) and `stokes` has each hand's code. Numbers count from 1.
        """
        order = np.argsort(time, kind="stable")
        first, last = np.searchsorted(time[order], self._start), np.searchsorted(time[order], self._end, "right")
        # The bits stand for RR LL RL LR, XX YY XY YX or I Q U V, whichever of them the file holds.
        hands = self._flags["PFLAGS"][:, (np.abs(stokes) - 1) % 4]
        active = (first < last) & hands.any(axis=1) & _matches(self._flags["FREQ ID"], setup)
        lower, higher, subarray = antennas.min(axis=0)[order], antennas.max(axis=0)[order], subarray[order]
        columns = [first, last, hands, *(self._flags[name] for name in ("SUBARRAY", "ANTS", "IFS", "CHANS"))]
        for begin, end, bits, array, pair, ifs, channels in zip(*(c[active].tolist() for c in columns), strict=True):
            span, (low, high) = slice(begin, end), sorted(pair)
            chosen = _matches(array, subarray[span])
            if low > 0:
                chosen &= (lower[span] == low) & (higher[span] == high)
            elif high > 0:
                chosen &= (lower[span] == high) | (higher[span] == high)
            for hand, is_flagged in enumerate(bits):
                if is_flagged:
                    weight[order[span][chosen], _slice(*ifs), _slice(*channels), hand] = 0


def _read(file: str, table: Table) -> Array:
    flags = np.zeros(len(table.rows), [(name, *cell) for name, cell in COLUMNS.items()])
    for name in COLUMNS if len(flags) else ():
        if (values := table.rows[name]).shape != flags[name].shape or np.isnan(values).any():
            raise BadInput(f"{file} has a damaged {name} column in AIPS FG version {table.version}")
        flags[name] = values
    return flags


def _matches(wanted: Any, number: Any) -> Array:
    return np.asarray((wanted <= 0) | (wanted == number))


def _slice(first: int, last: int) -> slice:
    return slice(max(first - 1, 0), last if last > 0 else None)


def _reference_day(file: str, dates: Sequence[Any]) -> int:
    """As MJD."""
    for text in (str(each).strip()[:10] for each in dates):
        with suppress(ValueError):
            # Until 1999, FITS wrote DD/MM/YY.
            day = datetime.strptime(f"{text[:6]}19{text[6:]}", "%d/%m/%Y") if "/" in text else date.fromisoformat(text)
            return day.toordinal() - MJD_ZERO.toordinal()
    raise BadInput(f"{file} has flags for ranges of time, and no date in DATE-OBS or RDATE from which they count")
