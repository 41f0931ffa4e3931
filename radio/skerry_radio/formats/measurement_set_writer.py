"""Writing a Measurement Set that other programs accept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from arcae.lib.arrow_tables import Table, ms_descriptor

from skerry_radio.formats.measurement_set import refuse_variables
from skerry_radio.store import Array
from skerry_radio.visibilities import Field, Visibilities

XX, YY = 9, 12
TOPOCENTRIC = 5
INTEGRATION_SECONDS = 10.0


def write_measurement_set(
    path: Path, windows: Sequence[Visibilities], field: Field, telescope: str, positions: Array
) -> None:
    """One J2000 field with XX and YY. `positions` are the antennas' in ITRF, and a weight of 0 becomes a flag."""
    refuse_variables(path)
    complete = ms_descriptor("MAIN", complete=True)
    columns = {name: {**complete[name], "ndim": 2} for name in ("DATA", "WEIGHT_SPECTRUM")}
    with Table.ms_from_descriptor(str(path), table_desc=columns) as main:
        for number, window in enumerate(windows):
            _append_rows(main, number, window)

    for number, window in enumerate(windows):
        frequencies = window.frequencies
        widths = np.gradient(frequencies) if len(frequencies) > 1 else np.ones(1)
        append(
            path / "SPECTRAL_WINDOW",
            NUM_CHAN=[len(frequencies)],
            CHAN_FREQ=[frequencies],
            CHAN_WIDTH=[widths],
            EFFECTIVE_BW=[abs(widths)],
            RESOLUTION=[abs(widths)],
            REF_FREQUENCY=frequencies[:1],
            TOTAL_BANDWIDTH=[abs(widths).sum()],
            MEAS_FREQ_REF=[TOPOCENTRIC],
        )
        append(path / "DATA_DESCRIPTION", SPECTRAL_WINDOW_ID=[number], POLARIZATION_ID=[0])
    append(path / "POLARIZATION", NUM_CORR=[2], CORR_TYPE=[[XX, YY]], CORR_PRODUCT=[[[0, 0], [1, 1]]])
    direction = np.radians([[[field.ra, field.dec]]])
    append(path / "FIELD", NAME=[field.name], PHASE_DIR=direction, DELAY_DIR=direction, REFERENCE_DIR=direction)
    times = windows[0].time
    append(path / "OBSERVATION", TELESCOPE_NAME=[telescope], TIME_RANGE=[[times.min(), times.max()]])
    append(
        path / "ANTENNA",
        NAME=[f"A{number:02}" for number in range(len(positions))],
        POSITION=positions,
        DISH_DIAMETER=np.full(len(positions), 15.0),
        MOUNT=["ALT-AZ"] * len(positions),
    )


def append(table: Path, **columns: Any) -> None:
    """Add rows to a table."""
    with Table.from_filename(str(table), readonly=False) as opened:
        _append(opened, **columns)


def _append_rows(main: Any, number: int, window: Visibilities) -> None:
    rows = len(window.time)
    _append(
        main,
        TIME=window.time,
        TIME_CENTROID=window.time,
        INTERVAL=np.full(rows, INTEGRATION_SECONDS),
        EXPOSURE=np.full(rows, INTEGRATION_SECONDS),
        ANTENNA1=window.antenna1,
        ANTENNA2=window.antenna2,
        DATA_DESC_ID=np.full(rows, number),
        UVW=window.uvw,
        DATA=window.data,
        FLAG=(window.weight == 0).astype(np.uint8),
        WEIGHT_SPECTRUM=window.weight,
        WEIGHT=window.weight.mean(axis=1),
        SIGMA=np.ones((rows, 2), np.float32),
    )


def _append(table: Any, **columns: Any) -> None:
    first = table.nrow()
    table.addrows(len(next(iter(columns.values()))))
    for name, values in columns.items():
        array = np.ascontiguousarray(values)
        array = array.astype(np.int32) if array.dtype.kind == "i" else array
        table.putcol(name, array, index=(slice(first, table.nrow()),))
