"""Flushes the files that sinks have written to disk, before the journal records them as written."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skerry_buffer.files import sync


class OutputSyncer:
    def __init__(self, outputs: Sequence[Path]) -> None:
        self._outputs = outputs
        self._synced: dict[str, tuple[int, int]] = {}
        """The size and time of change that each file had when it was last synced."""

    def sync(self) -> None:
        for output in self._outputs:
            self._sync_folder(str(output))

    def _sync_folder(self, folder: str) -> None:
        has_changed = folder not in self._synced
        self._synced[folder] = 0, 0
        # A sink may be renaming or removing something just now, for a firing that is not yet on record.
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    has_changed |= entry.path not in self._synced
                    if entry.is_dir(follow_symlinks=False):
                        self._sync_folder(entry.path)
                    elif (state := _state(entry)) != self._synced.get(entry.path):
                        if entry.is_file(follow_symlinks=False):
                            sync(Path(entry.path))
                        self._synced[entry.path], has_changed = state, True
            if has_changed:
                sync(Path(folder))


def _state(entry: os.DirEntry[str]) -> tuple[int, int]:
    found = entry.stat(follow_symlinks=False)
    return found.st_size, found.st_ctime_ns
