"""A TANGO device with a telescope's state, and no database: `python -m skerry_radio.receive.device HOST:PORT`."""

import sys
from collections.abc import Sequence
from typing import Any

from tango import AttrQuality, Util
from tango.server import Device, attribute, command

NAME = "skerry/telescope/1"
READY, ACTIVE = "serving", "tracking"


class Telescope(Device):  # type: ignore[misc]
    pointing = attribute(dtype=(float,), max_dim_x=2, unit="deg", doc="right ascension and declination")
    antennas = attribute(dtype=int, doc="how many take part")

    def init_device(self) -> None:
        super().init_device()
        self._readings: dict[str, tuple[Any, float, AttrQuality]] = {
            "pointing": ([0.0, 0.0], 0.0, AttrQuality.ATTR_INVALID),
            "antennas": (0, 0.0, AttrQuality.ATTR_INVALID),
        }
        for name in self._readings:
            self.set_change_event(name, True, False)

    def read_pointing(self) -> tuple[Any, float, AttrQuality]:
        return self._readings["pointing"]

    def read_antennas(self) -> tuple[Any, float, AttrQuality]:
        return self._readings["antennas"]

    @command(dtype_in=(float,), doc_in="Unix time, right ascension, declination, antennas")  # type: ignore[untyped-decorator]
    def Track(self, state: Sequence[float]) -> None:
        """Events carry the time given here, which is the observation's own."""
        when, ra, dec, antennas = state
        for name, value in (("pointing", [ra, dec]), ("antennas", int(antennas))):
            self._readings[name] = (value, when, AttrQuality.ATTR_VALID)
            self.push_change_event(name, *self._readings[name])
        print(ACTIVE, flush=True)

    @command  # type: ignore[untyped-decorator]
    def Stow(self) -> None:
        """Ends the server."""
        Util.instance().get_dserver_device().kill()


if __name__ == "__main__":
    Telescope.run_server(
        ["skerry", "-nodb", "-dlist", NAME, "-ORBendPoint", f"giop:tcp:{sys.argv[1]}"],
        msg_stream=None,
        post_init_callback=lambda: print(READY, flush=True),
        raises=True,
    )
