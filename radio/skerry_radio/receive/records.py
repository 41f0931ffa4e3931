"""The records of a received stream."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import BaseModel

from skerry_radio.visibilities import Field, Visibilities

UNIX_EPOCH = 40_587 * 86400.0  # as MJD, in seconds


class Origin(BaseModel):
    """Which observation a heap belongs to."""

    telescope: str
    field: Field
    antennas: list[str]
    start: float  # MJD, in seconds
    notes: list[str] = []  # what an image's reader must know of the data


@lru_cache(maxsize=4)
def origin_of(text: str) -> Origin:
    return Origin.model_validate_json(text)


@dataclass(frozen=True)
class Record:
    """A heap of visibilities, a change of telescope state, or a piece of a file."""

    source: Literal["spead", "tango", "ftp"]
    time: float  # MJD, in seconds
    text: str  # JSON: a heap's Origin, an attribute's reading, or a file's size and date
    name: str | None = None  # of the attribute or file
    sequence: int | None = None  # a heap's number, or a piece's offset in its file
    content: bytes | None = None
    visibilities: Visibilities | None = None
    late: bool = False

    @property
    def size(self) -> int:
        """Roughly, in bytes of memory."""
        return 1000 + len(self.text) + len(self.content or b"") + (self.visibilities.size if self.visibilities else 0)

    def message(self) -> dict[str, Any]:
        return vars(self) | {"visibilities": self.visibilities and vars(self.visibilities)}

    @classmethod
    def from_message(cls, value: dict[str, Any]) -> Self:
        arrays = value["visibilities"]
        return replace(cls(**value), visibilities=arrays and Visibilities(**arrays))
