"""The stage that serves telescope state, and how a sender steers it."""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tango

from skerry import Context
from skerry_radio.receive import device
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import UNIX_EPOCH
from skerry_radio.visibilities import Field, Visibilities

_RETRY = 5.0
_EARLY = 1e-3  # TANGO rounds to microseconds, and a state must precede the data that it holds for


def serve(ctx: Context, idle: float = 600) -> dict[str, Any]:
    """Stage: the device on the TCP port `tango`, until it is stowed or has not been steered for `idle` seconds."""
    finishing = ctx.finishing
    host = f"[{ctx.host}]" if ":" in ctx.host else ctx.host
    # A process of its own, since a TANGO server takes over SIGTERM and would make a success of any.
    command = [sys.executable, "-m", device.__name__, f"{host}:{ctx.ports['tango']}"]
    with (
        # omniORB would name this folder after the user, and a pod's user has no name.
        TemporaryDirectory() as sockets,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | {"ORBunixTransportDirectory": sockets}
        ) as server,
    ):
        assert server.stdout
        try:
            deadline = time.monotonic() + idle
            while not finishing.is_set():
                if select.select([server.stdout], [], [], 0.1)[0]:
                    if not (said := os.read(server.stdout.fileno(), 1 << 16)):
                        break
                    if device.READY.encode() in said:
                        ctx.ready()
                    deadline = time.monotonic() + idle
                elif time.monotonic() > deadline:
                    return {"ended": "idle"}
            if finishing.is_set():
                return {"ended": "finished"}
            if code := server.wait():
                raise ChildProcessError(f"the TANGO server ended with code {code}: the log says why")
            return {"ended": "stowed"}
        finally:
            server.kill()


class Steering:
    """A device that is away costs the observation its state, and no visibilities."""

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
