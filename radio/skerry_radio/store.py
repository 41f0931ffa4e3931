"""The files that stages hand to each other, each stamped with its format."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from skerry_radio.errors import BadInput

Array = NDArray[Any]
FORMAT = 1


class Document(BaseModel):
    """A JSON file with a fixed name in its folder."""

    filename: ClassVar[str]
    format: Literal[1] = 1

    def save(self, folder: Path) -> None:
        (folder / self.filename).write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / cls.filename).read_bytes())


def save_arrays(path: Path, **arrays: Any) -> None:
    np.savez(path, format=FORMAT, **arrays)


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as file:
        arrays = {name: file[name][()] for name in file}
    if (found := arrays.pop("format", None)) != FORMAT:
        raise BadInput(f"{path} has format {found}, and this version of skerry_radio reads format {FORMAT}")
    return arrays


def numbered(folder: Path) -> list[Path]:
    """The entries 0, 1, 2, ... of a folder, with or without a suffix, in numeric order."""
    return sorted((path for path in folder.iterdir() if path.stem.isdecimal()), key=lambda path: int(path.stem))
