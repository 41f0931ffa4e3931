"""A backup's file: a tar archive of the records, then folders of the buffer, then a mark that it is whole."""

import io
import os
import shutil
import tarfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO, TypeVar

from skerry_buffer import IMPORTS, PRODUCTS
from skerry_buffer.entries import TreeEntry
from skerry_buffer.files import CHUNK, is_folder
from skerry_buffer.freezing import BackupFault, check_depth
from skerry_buffer.layout import BLOCKS, CATALOGUE
from skerry_buffer.writing import make_link, make_writable_folder, set_attributes
from skerry_engines.transfers.archives import tar_entry

T = TypeVar("T")

_FOLDERS = (BLOCKS, CATALOGUE, IMPORTS, PRODUCTS)
_RECORDS = "records.json"
_END = "end"


def write(stream: BinaryIO, records: bytes, folders: Iterable[Path]) -> None:
    with tarfile.open(fileobj=stream, mode="w|") as archive:
        _add_bytes(archive, _RECORDS, records)
        for folder in folders:
            _add_tree(archive, folder)
        _add_bytes(archive, _END, b"")
    stream.flush()


def _add_bytes(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def _add_tree(archive: tarfile.TarFile, top: Path) -> None:
    def with_exact_time(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.pax_headers = {"mtime": f"{Decimal(path.lstat().st_mtime_ns).scaleb(-9):f}"}  # a float would round it
        return member

    waiting = [top]
    while waiting:
        check_depth(name := str((path := waiting.pop()).relative_to(top.parent)))
        # A folder is listed before anything in it is read. So a product's record, which comes last, has its data.
        with suppress(FileNotFoundError):  # a draft of a delivery that is under way
            waiting += sorted(path.iterdir(), reverse=True) if is_folder(path) else []
            archive.add(path, name, recursive=False, filter=with_exact_time)


def read(stream: BinaryIO, root: Path, parse: Callable[[bytes], T]) -> T:
    """Unpacks the folders under `root`, and gives the records. Those are parsed before anything is written."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        members = iter(archive)
        first = next(members, None)
        if first is None or first.name != _RECORDS or not (content := archive.extractfile(first)):
            raise BackupFault("this is not a backup of Skerry")
        records = parse(content.read())
        folders: dict[Path, TreeEntry] = {}
        for member in members:
            if member.name == _END:
                for path, folder in folders.items():
                    set_attributes(path, folder)
                os.sync()
                return records
            target = _place(root, member.name)
            if member.isdir() and not target.is_symlink():
                make_writable_folder(target)
                if target.parent != root:  # which may be a mount point
                    folders[target] = tar_entry(member)
            else:
                _unpack(archive, member, root, target)
    raise BackupFault("the backup is cut short")


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path, target: Path) -> None:
    """tarfile's own filter would refuse the stray links that a failed stage may leave in its island."""
    target.unlink(missing_ok=True)
    if member.issym():
        make_link(target, tar_entry(member))
    elif member.islnk():
        original = _place(root, member.linkname)
        try:
            os.link(original, target, follow_symlinks=False)
        except OSError:  # products have a claim of their own here
            shutil.copy2(original, target, follow_symlinks=False)
    elif content := archive.extractfile(member):
        with target.open("xb") as file:
            shutil.copyfileobj(content, file, CHUNK)
        set_attributes(target, tar_entry(member))


def _place(root: Path, name: str) -> Path:
    path, parts = root / name, name.split("/")
    check_depth(name)
    if parts[0] not in _FOLDERS or ".." in parts or os.path.realpath(path.parent) != str(path.parent):
        raise BackupFault(f"it holds {name!r}, which lies outside the buffer's folders")
    return path
