"""The stage that serves telescope state."""

import os
import select
import subprocess
import sys
import time
from tempfile import TemporaryDirectory
from typing import Any

from skerry import Context
from skerry_radio.receive import device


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
