"""An output with a claim of its own stands in the buffer as a folder that holds only the claim's name.

So it is published, gathered, kept and freed by the same renames as any other.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skerry_buffer.files import read_regular
from skerry_model.engine import CLAIM_PREFIX

_MARKER = ".skerry-claim"


def mark(folder: Path, claim: str) -> None:
    (folder / _MARKER).write_text(claim)


def claims_under(folder: Path) -> Iterator[tuple[Path, str]]:
    """Each folder that stands for a claim, and that claim."""
    for inner, _, files in os.walk(folder):
        if _MARKER in files and not Path(inner, _MARKER).is_symlink() and Path(inner, _MARKER).is_file():
            name = (read_regular(Path(inner), _MARKER, 100) or b"").decode(errors="replace")
            if re.fullmatch(f"{CLAIM_PREFIX}[0-9a-f]+", name):
                yield Path(inner), name
