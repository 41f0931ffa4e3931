"""The tables that follow the visibilities of a UVFITS file."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

# Gains, bandpasses, baseline errors and leakages. TY, GC and the like are measurements from which these are made.
CALIBRATION = ("AIPS CL", "AIPS SN", "AIPS BP", "AIPS BL", "AIPS PD")
READ = ("AIPS AN", "AIPS FQ", "AIPS SU", "AIPS FG", *CALIBRATION)
GAIN_TOLERANCE = 1e-6


class Table(NamedTuple):
    name: str
    version: int
    rows: Any

    @classmethod
    def of(cls, hdu: Any) -> "Table":
        """Less its deselected rows, which have a negative `_status`."""
        rows = hdu.data
        if "_STATUS" in map(str.upper, hdu.columns.names):
            rows = rows[rows["_status"] >= 0]
        return cls(hdu.name, hdu.ver, rows)


def unapplied_calibration(tables: list[Table]) -> list[str]:
    """The calibration tables that would change the data. AIPS keeps one of unit gains with most files."""
    return [
        f"{table.name} version {table.version}"
        for table in tables
        if table.name in CALIBRATION and len(table.rows) and not _changes_nothing(table)
    ]


def _changes_nothing(table: Table) -> bool:
    verdicts = list(_neutral_columns(table))
    return bool(verdicts) and all(verdicts)


def _neutral_columns(table: Table) -> Iterator[bool]:
    """For each column that is applied, whether it leaves the data as it is. A failed solution, NaN, would flag it."""
    for column in table.rows.names:
        kind, values = re.sub(r"[\s\d]", "", column.upper()), table.rows[column]
        if kind in ("REAL", "REALM"):
            yield np.allclose(values, 0 if table.name == "AIPS PD" else 1, rtol=0, atol=GAIN_TOLERANCE)
        elif kind in ("IMAG", "IMAGM", "REALA", "IMAGA"):
            yield np.allclose(values, 0, rtol=0, atol=GAIN_TOLERANCE)
        elif kind in ("DELAY", "RATE", "MBDELAY", "DISP", "DDISP"):
            yield not np.any(values)
        elif kind == "WEIGHT" and table.name in ("AIPS CL", "AIPS SN") and not np.all(values > 0):
            yield False
