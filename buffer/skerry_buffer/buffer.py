"""The buffer's folder, and the moves, copies and deletions in it. Each is idempotent."""

import os
import shutil
import uuid
from collections.abc import Callable
from functools import cached_property
from itertools import count
from pathlib import Path

from skerry_buffer.durability import boot_id, flush, mount_id
from skerry_buffer.files import holds_files, private_copy, remove_tree, sync, write_durably

FORMAT = "1"
_CLAIMS_KEY = "claims.key"
IMPORTS = "imports"
RESCUED = "rescued"  # among the imports
PRODUCTS = "products"


class BufferFault(Exception):
    """Something in the buffer is not as it must be. The message is for the user."""


class Buffer:
    def __init__(self, root: Path, *, mounted: bool, can_mount: Callable[[Path], bool] = lambda _: False) -> None:
        """`mounted` says that engines get their inputs as mounts, as in a pod, and see nothing else.

        Otherwise `can_mount` is asked, when first needed, whether the launcher can mount a folder read-only.
        """
        self._can_mount = can_mount
        self.root = root.resolve()
        self.mounted = mounted
        self._trash = self.root / "trash"
        stamp = self.root / "format"
        if not stamp.exists():
            write_durably(stamp, f"{FORMAT}\n".encode())
        if (found := stamp.read_text().strip()) != FORMAT:
            raise BufferFault(f"the buffer {self.root} has format {found}, which needs a later release of Skerry")
        for folder in (self._trash, self.root / IMPORTS):
            folder.mkdir(exist_ok=True)
        if mounted and not (key := self.root / _CLAIMS_KEY).exists():
            write_durably(key, os.urandom(32))

    @cached_property
    def claims_key(self) -> bytes:
        """Read when first needed: two operators that start together may each write one, and the later wins."""
        return (self.root / _CLAIMS_KEY).read_bytes()

    @cached_property
    def boot(self) -> str:
        """For as long as this stays the same, nothing that was written here is lost for want of a flush."""
        return boot_id() if self.mounted else f"{boot_id()}/{mount_id(self.root)}"  # each pod has a mount of its own

    @cached_property
    def mounts_inputs(self) -> bool:
        """Whether inputs are read-only mounts. If not, they are hard links, and are checked after each reader."""
        return self.mounted or self._can_mount(self._trash)

    def locate(self, location: str) -> str:
        """A place in the buffer as an absolute path. A URL stays as it is."""
        return location if "://" in location else str(self.root / location)

    def real_path(self, path: str) -> Path:
        """For a launcher, which hands it to a process or pod, and reads the log and notes that those write there."""
        return self.root / path

    def disk_space(self) -> tuple[int, int]:
        """The total and the free bytes."""
        total, _, free = shutil.disk_usage(self.root)
        return total, free

    def make_folder(self, path: str) -> None:
        (self.root / path).mkdir(parents=True, exist_ok=True)

    def move(self, source: str, destination: str, *, durably: bool = False) -> None:
        origin, target = self.root / source, self.root / destination
        if self.is_real(origin) and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            origin.rename(target)
            for folder in Path(destination).parents if durably else ():
                sync(self.root / folder)

    def copy(self, source: str, destination: str, method: Callable[[Path, Path], None] = private_copy) -> None:
        """The copy appears whole or not at all, and is on disk, so that the original may then go."""
        if self.is_real(self.root / source) and not (self.root / destination).exists():
            draft = f"{destination}~draft"
            self.discard(draft)
            self.make_folder(draft)
            method(self.root / source, self.root / draft)
            flush(self.root / draft)
            self.move(draft, destination, durably=True)

    def rescue(self, source: str, destination: str) -> None:
        """Moves data that cannot be had again. If the destination is taken, it gets a number."""
        if self.is_real(self.root / source) and holds_files(self.root / source):
            self.move(source, self.free_name(destination), durably=True)

    def free_name(self, path: str) -> str:
        names = (f"{path}~{number}" if number > 1 else path for number in count(1))
        return next(name for name in names if not os.path.lexists(self.root / name))

    @staticmethod
    def is_real(folder: Path) -> bool:
        """A lost attempt's island is never checked, so any part of a path into it may have become a link."""
        return folder.is_dir() and os.path.realpath(folder) == str(folder)

    def discard(self, path: str | Path) -> None:
        """Moves it to the trash. `empty_trash` frees the space."""
        try:
            (self.root / path).rename(self._trash / uuid.uuid4().hex)
        except FileNotFoundError:
            pass
        except OSError:  # it is read-only, or the buffer has no space even for a directory entry
            remove_tree(self.root / path)

    def trash(self) -> list[Path]:
        return list(self._trash.iterdir())

    def empty_trash(self, only: list[Path] | None = None) -> None:
        for path in self.trash() if only is None else only:
            remove_tree(path)
