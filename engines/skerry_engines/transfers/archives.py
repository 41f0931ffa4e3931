"""Lists an archive from its own table. fsspec's listing has no modes, times or links, and misses names like "./a"."""

import stat
import struct
import tarfile
import time
import zipfile
from decimal import Decimal
from pathlib import PurePosixPath

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.tar import TarFileSystem
from fsspec.implementations.zip import ZipFileSystem

from skerry_buffer.entries import TreeEntry, as_text, check_name
from skerry_engines.transfers.checksums import CHUNK
from skerry_engines.transfers.errors import TransferError
from skerry_engines.transfers.stores import stored_entry

_ZIP_UNIX = 3
_ZIP_UNIX_TIME = 0x5455


def list_archive(fs: AbstractArchiveFileSystem) -> dict[str, TreeEntry]:
    """Of two members with one name the later stands, as when it is unpacked."""
    if isinstance(fs, TarFileSystem):
        _check_is_whole(fs.tar)
        members = [tar_entry(each) for each in fs.tar]
    elif isinstance(fs, ZipFileSystem):
        members = [_zip_member(fs.zip, each) for each in fs.zip.infolist()]
    else:
        fs.ls("")  # fills the table
        members = [stored_entry(name, name, info) for name, info in fs.dir_cache.items()]
    table = {}
    for member in members:
        for name in (parts := PurePosixPath(member.path).parts):
            check_name(name)
        table["/".join(parts)] = member._replace(path="/".join(parts))
    return table


def _check_is_whole(archive: tarfile.TarFile) -> None:
    """tarfile takes a header that is missing or damaged for the end, and gzip checks its sum only at its own end."""
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise TransferError("the archive is cut short or damaged: it has no end mark after its last member.")
    while rest := archive.fileobj.read(CHUNK):
        if rest.strip(b"\0"):
            raise TransferError("the archive is damaged, or is several joined together: data follows its end mark.")


def tar_entry(member: tarfile.TarInfo) -> TreeEntry:
    mtime_ns = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * 10**9)
    entry = TreeEntry(as_text(member.name), "special file", member.name, mode=member.mode & 0o777, mtime_ns=mtime_ns)
    if member.issym():
        return entry._replace(kind="link", mode=None, target=as_text(member.linkname))
    if member.isreg() or member.islnk():
        return entry._replace(kind="file", size=member.size if member.isreg() else None)
    return entry._replace(kind="folder") if member.isdir() else entry


def _zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> TreeEntry:
    mode = member.external_attr >> 16 if member.create_system == _ZIP_UNIX else 0
    entry = TreeEntry(member.filename, "folder", member.filename, mtime_ns=_zip_seconds(member) * 10**9)
    if stat.S_ISLNK(mode):
        with archive.open(member) as target:
            return entry._replace(kind="link", target=target.read(4096).decode(errors="surrogateescape"))
    entry = entry._replace(mode=mode & 0o777 or None)
    return entry if member.is_dir() else entry._replace(kind="file", size=member.file_size)


def _zip_seconds(member: zipfile.ZipInfo) -> int:
    """Its own field has local time, to two seconds. Most programs add the exact time in an extra one."""
    extra = member.extra
    while len(extra) >= 9:
        kind, length, flags, seconds = struct.unpack_from("<HHBI", extra)
        if kind == _ZIP_UNIX_TIME and flags & 1:
            return int(seconds)
        extra = extra[4 + length :]
    return int(time.mktime((*member.date_time, 0, 0, -1)))
