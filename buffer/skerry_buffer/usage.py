"""How the buffer's disk space is used."""

import os
import shutil
from contextlib import suppress

from skerry_buffer.buffer import IMPORTS, PRODUCTS, Buffer
from skerry_model.api import BufferUse


def buffer_use(buffer: Buffer, folders: dict[str, str]) -> BufferUse:
    """`folders` gives each block's own. A file with several names counts once, for the first place that has it."""
    seen: set[tuple[int, int]] = set()

    def size(folder: str) -> int:
        total, waiting = 0, [str(buffer.root / folder)]
        while waiting:
            # What cannot be looked at has just been moved or freed.
            with suppress(OSError), os.scandir(waiting.pop()) as listing:
                for entry in listing:
                    with suppress(OSError):
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append(entry.path)
                            continue
                        found = entry.stat(follow_symlinks=False)
                        total += found.st_size * ((found.st_dev, found.st_ino) not in seen)
                        if found.st_nlink > 1:
                            seen.add((found.st_dev, found.st_ino))
        return total

    disk, products, imports = shutil.disk_usage(buffer.root), size(PRODUCTS), size(IMPORTS)
    blocks = {name: size(folder) for name, folder in folders.items()}
    return BufferUse(total=disk.total, free=disk.free, products=products, imports=imports, blocks=blocks)
