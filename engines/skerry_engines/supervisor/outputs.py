"""A snapshot of an island's outputs, to detect which processes write to them and whether they change."""

import os
import stat
from contextlib import suppress

from skerry_engines.supervisor.process_table import FileId, Process

_PUBLISHED = ("out", "result.json")


class Outputs:
    def __init__(self, island: str) -> None:
        self._island = island
        self.files: dict[FileId, str] = {}
        """By inode, since a process in a container of its own knows them by other paths."""
        self.version = 0
        """Differs after any change."""
        names = list(_PUBLISHED)
        for name in names:
            with suppress(OSError):
                found = os.lstat(path := f"{island}/{name}")
                self.version ^= hash((name, found.st_ino, found.st_size, found.st_ctime_ns))
                if stat.S_ISDIR(found.st_mode):
                    names += (f"{name}/{each}" for each in os.listdir(path))
                else:
                    self.files[found.st_dev, found.st_ino] = name

    def open_in(self, process: Process) -> dict[FileId, str]:
        """The files that it has open for writing, or mapped."""
        found = {file: self.files[file] for file in process.files(writing=True) if file in self.files}
        if mapped := set(process.shared_mappings()):
            found |= {file: name for file, name in self.files.items() if (file[1], os.path.basename(name)) in mapped}
        return found

    def named_by(self, process: Process) -> str | None:
        """A path in an output that is one of its arguments, unless it has that open only to read."""
        read = {self.files.get(file) for file in process.files(writing=False)}
        for argument in process.arguments[1:]:
            word = argument.rpartition("=")[2]
            if ("/" in word or word in _PUBLISHED) and len(word.split()) == 1:  # and so no script for a shell
                name = os.path.relpath(process.path(word), self._island)
                if name.partition("/")[0] in _PUBLISHED and name not in read:
                    return name
        return None
