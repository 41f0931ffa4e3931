"""A backup's file: a tar archive of the records, then folders of the buffer, then a mark that it is whole."""

import io
import os
import shutil
import tarfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from skerry_buffer import IMPORTS, PRODUCTS
from skerry_buffer.files import CHUNK, is_folder
from skerry_operator import catalogue

T = TypeVar("T")

BLOCKS = "blocks"
_FOLDERS = (BLOCKS, catalogue.FOLDER, IMPORTS, PRODUCTS)
_RECORDS = "records.json"
_END = "end"


class BackupFault(Exception):
    """The message is for the user."""


def write(stream: BinaryIO, records: bytes, folders: Iterable[Path]) -> None:
    with tarfile.open(fileobj=stream, mode="w|") as archive:
        _add_bytes(archive, _RECORDS, records)
        for folder in folders:
            _add_tree(archive, folder, folder.name)
        _add_bytes(archive, _END, b"")
    stream.flush()


def _add_bytes(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def _add_tree(archive: tarfile.TarFile, path: Path, name: str) -> None:
    # A folder is listed before anything in it is read. So a product's record, which comes last, never lacks its data.
    with suppress(FileNotFoundError):  # a draft of a delivery that is under way
        inside = sorted(path.iterdir()) if is_folder(path) else []
        archive.add(path, name, recursive=False)
        for each in inside:
            _add_tree(archive, each, f"{name}/{each.name}")


def read(stream: BinaryIO, root: Path, parse: Callable[[bytes], T]) -> T:
    """Unpacks the folders under `root`, and gives the records. Those are parsed before anything is written."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        members = iter(archive)
        first = next(members, None)
        if first is None or first.name != _RECORDS or not (content := archive.extractfile(first)):
            raise BackupFault("this is not a backup of Skerry")
        records = parse(content.read())
        for member in members:
            if member.name == _END:
                os.sync()
                return records
            _unpack(archive, member, root)
    raise BackupFault("the backup is cut short")


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    """tarfile's own filter would refuse the stray links that a failed stage may leave in its island."""
    target = _place(root, member.name)
    if member.isdir() and not target.is_symlink():
        target.mkdir(exist_ok=True)
        return
    target.unlink(missing_ok=True)
    if member.issym():
        target.symlink_to(member.linkname)
    elif member.islnk():
        original = _place(root, member.linkname)
        try:
            os.link(original, target, follow_symlinks=False)
        except OSError:  # products have a claim of their own here
            shutil.copy2(original, target, follow_symlinks=False)
    elif content := archive.extractfile(member):
        with target.open("xb") as file:
            shutil.copyfileobj(content, file, CHUNK)
        target.chmod(member.mode & 0o777)
        os.utime(target, (member.mtime, member.mtime))


def _place(root: Path, name: str) -> Path:
    path, parts = root / name, name.split("/")
    if parts[0] not in _FOLDERS or ".." in parts or os.path.realpath(path.parent) != str(path.parent):
        raise BackupFault(f"it holds {name!r}, which lies outside the buffer's folders")
    return path
