"""How the buffer's room is used."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from skerry_buffer import IMPORTS, PRODUCTS, Buffer
from skerry_operator.inspection.records import BufferUse


def buffer_use(buffer: Buffer, folders: dict[str, str]) -> BufferUse:
    """`folders` gives each block's own. A file with several names counts once, for the first place that has it."""
    seen: set[tuple[int, int]] = set()

    def size(folder: str) -> int:
        total = 0
        for inner, _, files in os.walk(buffer.root / folder):
            for name in files:
                with suppress(OSError):  # it has just been moved or freed
                    found = Path(inner, name).lstat()
                    total += found.st_size * ((found.st_dev, found.st_ino) not in seen)
                    if found.st_nlink > 1:
                        seen.add((found.st_dev, found.st_ino))
        return total

    disk, products, imports = shutil.disk_usage(buffer.root), size(PRODUCTS), size(IMPORTS)
    blocks = {name: size(folder) for name, folder in folders.items()}
    return BufferUse(total=disk.total, free=disk.free, products=products, imports=imports, blocks=blocks)
