"""An output with its own PersistentVolumeClaim is represented in the buffer by a folder with only the claim's name.

So it is published, gathered, kept and freed by the same renames as any other. The name is signed, since any program
could write such a file, and so have another block's claim mounted or deleted.
"""

import hmac
import stat
from collections.abc import Iterator
from pathlib import Path

from skerry_buffer.buffer import Buffer
from skerry_buffer.files import read_regular, walk

_MARKER = ".skerry-claim"
_LONGEST = 200


def mark(buffer: Buffer, folder: Path, claim: str) -> None:
    (folder / _MARKER).write_bytes(_signed(buffer, claim.encode()))


def claims_under(buffer: Buffer, folder: Path) -> Iterator[tuple[Path, str]]:
    """Each folder that represents a claim, and that claim."""
    for path, found in walk(folder, skip_errors=True):
        inner, _, name = path.rpartition("/")
        if name == _MARKER and stat.S_ISREG(found.st_mode):
            marker = read_regular(folder / inner, _MARKER, _LONGEST) or b""
            if hmac.compare_digest(marker, _signed(buffer, claim := marker.partition(b" ")[0])):
                yield folder / inner, claim.decode()


def _signed(buffer: Buffer, claim: bytes) -> bytes:
    return b"%s %s" % (claim, hmac.digest(buffer.claims_key, claim, "sha256").hex().encode())
