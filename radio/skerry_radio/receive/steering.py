"""Points the telescope device at the field that a sender is playing."""

import time
from contextlib import suppress

import numpy as np
import tango

from skerry_radio.receive import device
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import UNIX_EPOCH
from skerry_radio.visibilities import Field, Visibilities

_RETRY = 5.0
_EARLY = 1e-3  # TANGO rounds to microseconds, and a state must precede the data that it holds for


class Steering:
    """If the device is unreachable, the observation loses its state but no visibilities."""

    def __init__(self, address: str, faults: Faults) -> None:
        self._url = f"tango://{address}/{device.NAME}#dbase=no"
        self._faults = faults
        self._proxy: tango.DeviceProxy | None = None
        self._time = -np.inf
        self._retry_at = 0.0

    def track(self, field: Field, part: Visibilities) -> None:
        """Once for each time stamp."""
        if part.time[0] <= self._time or time.monotonic() < self._retry_at:
            return
        self._time = part.time[0]
        antennas = len(np.union1d(part.antenna1, part.antenna2))
        try:
            self._connected().Track([self._time - UNIX_EPOCH - _EARLY, field.ra, field.dec, antennas])
        except tango.DevFailed as error:
            self._faults.add("tangoErrors", error.args[0].desc.strip())
            self._retry_at = time.monotonic() + _RETRY

    def stow(self) -> None:
        with suppress(tango.DevFailed):  # it may be gone before it answers, and ends by itself when idle
            self._connected().Stow()

    def _connected(self) -> tango.DeviceProxy:
        if self._proxy is None:
            self._proxy = tango.DeviceProxy(self._url)
        return self._proxy
