"""The program that `benchmarks.islands` runs: FOLDER VERB [SIZE...]. It needs only Python."""

import json
import os
import sys
import time
from pathlib import Path

STARTED = time.time()
PIECE = 4_000_000
FILES, FILE_SIZE = 8, 100_000_000
SETTLING = 2  # seconds, in which the machine may still be busy starting this pod and removing the last


def fill(path: Path, size: int, piece: bytes) -> None:
    with path.open("wb", buffering=0) as file:
        for _ in range(size // PIECE):
            file.write(piece)
        os.fsync(file)


def write(folder: Path) -> list[float]:
    """The MB/s of each file, until it is on disk."""
    folder.mkdir(exist_ok=True)
    time.sleep(SETTLING)
    rates, piece = [], os.urandom(PIECE)
    for number in range(FILES):
        began = time.perf_counter()
        fill(folder / str(number), FILE_SIZE, piece)
        rates.append(FILE_SIZE / 1e6 / (time.perf_counter() - began))
    return rates


def read(folder: Path) -> list[float]:
    """The MB/s of each file, which is first dropped from the page cache."""
    time.sleep(SETTLING)
    rates, piece = [], bytearray(PIECE)
    for number in range(FILES):
        with (folder / str(number)).open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            began = time.perf_counter()
            size = sum(iter(lambda: file.readinto(piece), 0))
            rates.append(size / 1e6 / (time.perf_counter() - began))
        assert size == FILE_SIZE
    return rates


def clear(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()


def leave(folder: Path, written: int, kept: int) -> float:
    """The time at which its work is done."""
    fill(folder / "file", written, os.urandom(PIECE))
    with (folder / "file").open("r+b") as file:
        file.truncate(kept)
        os.fsync(file)
    return time.time()


def arrive(folder: Path, size: int) -> float:
    """The time at which it started."""
    assert (folder / "file").stat().st_size == size
    return STARTED


if __name__ == "__main__":
    folder, verb, *sizes = sys.argv[1:]
    found = json.dumps(globals()[verb](Path(folder), *map(int, sizes)))
    if "SKERRY_STAGE" in os.environ:
        Path("result.json").write_text(found)
    print(found)
