"""Takes a snapshot of the buffer with hard links, so that a backup can copy it while blocks keep running."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skerry_buffer.buffer import IMPORTS, Buffer
from skerry_buffer.claims import claims_under
from skerry_buffer.entries import TreeEntry, printable
from skerry_buffer.files import remove_tree
from skerry_buffer.layout import BLOCKS, CATALOGUE
from skerry_buffer.writing import set_attributes
from skerry_model.engine import PRIVATE_FOLDER
from skerry_model.limits import FOLDER_DEPTH

_DEEPEST = 2 * FOLDER_DEPTH + 1  # an upload that is at the limit, sent to a destination that is
_DEPTH = 5  # of an island or an output: blocks/BLOCK/RUN/islands/NAME, blocks/BLOCK/RUN/data/NAME
# An attempt's, a pool's worker's, and one that a worker is running.
_ISLANDS = tuple(f"/{BLOCKS}/*/*/islands/{rest}" for rest in ("*", "~pools/*", "~pools/*/*"))

# Of an island. Its engine is still writing, so an outcome could mark as complete outputs that were linked while
# incomplete. Without one the attempt is lost, and runs again.
_LEFT_OUT = (PRIVATE_FOLDER, "in", "scratch")


class BackupFault(Exception):
    """The message is for the user."""


def check_depth(name: str) -> None:
    if name.count("/") > _DEEPEST:
        start = printable("/".join(name.split("/")[:7]))
        raise BackupFault(
            f"{start}/… has folders over {FOLDER_DEPTH} deep, which is the limit; delete it, or its block"
        )


@contextmanager
def workspace(buffer: Buffer) -> Iterator[Path]:
    """An empty folder in the buffer, for one backup at a time."""
    folder = buffer.root / "backup"
    with folder.with_suffix(".lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BackupFault("another backup is being taken") from None
        remove_tree(folder)  # left by one that was killed
        folder.mkdir()
        try:
            yield folder
        finally:
            remove_tree(folder)


def freeze(buffer: Buffer, target: Path, *, with_imports: bool) -> None:
    for name in (BLOCKS, CATALOGUE, *[IMPORTS] * with_imports):
        if (buffer.root / name).exists():
            _link_tree(buffer.root, name, target)
    # What lies in claims of its own is not saved. All of such an output must be seen to be gone, to be made again.
    for folder, _ in list(claims_under(buffer, target / BLOCKS)):
        remove_tree(target.joinpath(*folder.relative_to(target).parts[:_DEPTH]))


def _link_tree(root: Path, top: str, target: Path) -> None:
    """Uses file descriptors, since an engine may turn one of its folders into a link at any moment."""
    made = {}
    for path, folders, files, descriptor in os.fwalk(root / top, onerror=_unless_gone):
        place = Path(path).relative_to(root)
        check_depth(str(place))
        if any(Path("/", place).match(pattern) for pattern in _ISLANDS):
            folders[:] = [name for name in folders if name not in _LEFT_OUT]
        (target / place).mkdir(exist_ok=True)
        found = os.fstat(descriptor)
        made[target / place] = TreeEntry("", "folder", mode=found.st_mode & 0o777, mtime_ns=found.st_mtime_ns)
        for name in list(folders) + files:
            with suppress(FileNotFoundError):
                mode = os.stat(name, dir_fd=descriptor, follow_symlinks=False).st_mode
                if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                    os.link(name, target / place / name, src_dir_fd=descriptor, follow_symlinks=False)
                    if name in folders:  # as a link to one is listed
                        folders.remove(name)
    for copy, folder in made.items():
        set_attributes(copy, folder)


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
