"""The files in a pool worker's folder by which the controller hands it an item, and learns of the item's end.

So both sides find their place again after a restart of the operator. The worker only renames and removes, which works
in a buffer that is full.

    in/             the present item's inputs, read-only
    starting        removed by the worker once it has imported the function
    ENGINE.order    what else the item needs. The worker renames it ENGINE.exit-CODE, or ENGINE.oom-CODE
    ENGINE.log      a second name of the item's log
    ENGINE/         the item's island, which comes last, and is taken back at the item's end
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skerry_model.record import Stored

STARTING = "starting"
ORDER = ".order"
LOG = ".log"


def names_in(folder: Path) -> list[str]:
    """A listing, unlike a look for one name, gets past what a network file system has cached."""
    return [entry.name for entry in folder.iterdir()]


class Order(Stored):
    env: dict[str, str]
    """The variables that differ from one attempt to the next."""


class Receipt(NamedTuple):
    code: int
    out_of_memory: bool

    def name(self, engine: str) -> str:
        return f"{engine}.{'oom' if self.out_of_memory else 'exit'}-{self.code}"

    @classmethod
    def among(cls, names: Iterable[str], engine: str) -> "Receipt | None":
        matches = (re.fullmatch(r"(.+)\.(exit|oom)-([0-9]+)", name) for name in names)
        return next((cls(int(each[3]), each[2] == "oom") for each in matches if each and each[1] == engine), None)
