"""Copies an input that is named by a local path into an island."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from skerry_buffer.buffer import IMPORTS, PRODUCTS, Buffer, BufferFault
from skerry_buffer.copying import LocalCopy
from skerry_buffer.entries import TreeEntry, as_text, in_folder
from skerry_buffer.sources import list_source


def local_path(url: str) -> str | None:
    """The path that the URL names, or None if it needs fsspec."""
    if url.startswith("file://"):
        return unquote(url.removeprefix("file://"))
    return None if "://" in url else url


def redirected(path: str, paths: Mapping[str, str]) -> str:
    """Where the path leads, by the first entry that it lies in."""
    given = next((given for given in paths if path == given or path.startswith(f"{given.rstrip('/')}/")), None)
    return path if given is None else paths[given] + path.removeprefix(given.rstrip("/"))


def find(buffer: Buffer, path: str, folder: str | None) -> Path:
    """A laptop looks beside the manifest, and then among its imports. A cluster has only imports and products."""
    if not buffer.mounted:
        source = Path(folder or ".", Path(path).expanduser())
        if found := next((each for each in (source, buffer.root / IMPORTS / path) if each.exists()), None):
            return found
        raise BufferFault(f"there is no file or folder {source}")
    source = Path(os.path.normpath(path))
    if not any(source.is_relative_to(buffer.root / top) for top in (IMPORTS, PRODUCTS)):
        source = buffer.root / IMPORTS / str(source).lstrip("/")
    _check_is_shared(buffer, source)
    if not source.exists():
        raise BufferFault(f"there is no {path} among the cluster's imports; send it with `skerry upload --cluster`")
    return source


def _check_is_shared(buffer: Buffer, source: Path) -> None:
    if not any(Path(os.path.realpath(source)).is_relative_to(buffer.root / top) for top in (IMPORTS, PRODUCTS)):
        raise BufferFault(f"{source.name} lies outside the buffer's {IMPORTS}/ folder, where a cluster looks for paths")


class Importer(LocalCopy):
    """A pod cannot write to its input, so there a hard link will do. A laptop's user may write to the original."""

    def __init__(self, buffer: Buffer) -> None:
        super().__init__(hard_links=buffer.mounted)
        self.buffer = buffer

    def copy_in(self, source: Path, target: Path) -> str:
        """Fills an empty folder and returns a digest. Raises BufferFault for a damaged product or a changing source."""

        def listed() -> list[TreeEntry]:
            if self.buffer.mounted:
                tree = list_source(source, check=partial(_check_is_shared, self.buffer))
            else:  # Skerry's own folder is left out of a project that is its own input
                tree = list_source(source, skip=self.buffer.root.parent)
            return in_folder(tree, as_text(source.name))

        return self.copy(listed, target)
