"""Files that appear in a folder of an FTP server."""

import ftplib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from fsspec.implementations.ftp import FTPFileSystem

from skerry_radio.errors import BadInput
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import Record
from skerry_radio.receive.source import ThreadedSource

PIECE_BYTES = 4 << 20
POLL = 0.5
MINUTE = 60.0
LONGEST_PAUSE = 30.0
TIMEOUT = 10
_WIRE = "latin-1"  # carries any bytes, so that one name that is not UTF-8 does not spoil a listing
_UNFINISHED = (".part", ".tmp", ".filepart")
_FORM = "`ftp` must name a folder, as ftp://[USER[:PASSWORD]@]HOST[:PORT]/FOLDER, with %23 for # and %3F for ?"

Version = tuple[str, str]
"""A file's name, and the text of its records."""


def completed(record: Record) -> Version | None:
    """The file of which this is the last piece."""
    end = (record.sequence or 0) + len(record.content or b"")
    return (str(record.name), record.text) if end == json.loads(record.text)["size"] else None


class FtpSource(ThreadedSource):
    """Fetches each file once it has stopped changing, and again if it changes later. It leaves the server as it is."""

    def __init__(self, url: str, stored: Iterable[Version], put: Callable[[Record], None], faults: Faults) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port or 21
        except ValueError:  # its text may quote the password
            raise BadInput(_FORM) from None
        if parts.scheme != "ftp" or not parts.hostname or parts.query or parts.fragment:
            raise BadInput(_FORM)
        password = unquote_to_bytes(parts.password) if parts.password else os.environb.get(b"FTP_PASSWORD", b"")
        user = unquote_to_bytes(parts.username or "")
        self._server = {"host": parts.hostname, "port": port, "timeout": TIMEOUT, "encoding": _WIRE}
        self._server |= {"username": user.decode(_WIRE), "password": password.decode(_WIRE)}
        self._folder = "/" + unquote_to_bytes(parts.path).decode(_WIRE).strip("/")
        self._fetched = set(stored)
        self._first_seen: dict[Version, float] = {}
        self._dates: dict[Version, tuple[float, float, str | None]] = {}  # when first and last asked, and the answer
        super().__init__(put, faults)

    def _follow(self) -> None:
        pause, last = POLL, False
        while not last:
            last = self._closing.wait(pause)  # the last look takes all that is there, on a connection of its own
            try:
                server = FTPFileSystem(**self._server)
                with closing(server.ftp):
                    self._look(server, last=last)
                    pause = POLL
                    while not self._closing.wait(POLL):
                        self._look(server, last=False)
            except (ftplib.Error, OSError, EOFError, ValueError, KeyError) as error:
                self._faults.add("ftpErrors", f"{_readable(self._folder)} on {self._server['host']}: {error!r}")
                pause = min(2 * pause, LONGEST_PAUSE)  # servers ban a client that keeps failing

    def _list(self, server: Any) -> list[dict[str, Any]]:
        server.ftp.cwd(self._folder)  # to LIST, some servers say that a missing folder is empty
        server.invalidate_cache()
        entries = server.ls(self._folder)
        if self._folder not in server.dircache:  # fsspec passes off a listing that was refused as an empty one
            raise ftplib.Error("the server refused to list it")
        files, dates = [], {}
        for entry in entries:
            if entry["type"].lower() != "file":
                continue
            # A server with no MLSD gives a link's own size, and fsspec none if the server spells it `File`.
            if is_indirect := entry["type"] != "file" or entry.get("unix.mode", "").startswith("l"):
                try:
                    server.ftp.voidcmd("TYPE I")
                    entry["size"] = server.ftp.size(entry["name"])
                except ftplib.error_perm:  # it leads to no file
                    continue
            if not _has_seconds(entry):
                # LIST gives the minute. Asking for the second can stop once that minute is over.
                listed, now = _version(entry), time.monotonic()
                first, asked, date = self._dates.get(listed, (now, now, None))
                if is_indirect or asked < first + MINUTE:
                    asked, date = now, _modified(server, entry["name"])
                dates[listed] = first, asked, date
                entry["modify"] = date or entry.get("modify", "")
            files.append(entry)
        self._dates = dates
        return files

    def _look(self, server: Any, *, last: bool) -> None:
        files = self._list(server)
        files.sort(key=lambda each: (each.get("modify", ""), each["name"]))
        versions, now = {_version(each): each for each in files}, time.monotonic()
        self._first_seen = {version: self._first_seen.get(version, now) for version in versions}
        for version, file in versions.items():
            # Until its date is past, a file can change and keep that date.
            path, settled = file["name"], now - self._first_seen[version] >= (1 if _has_seconds(file) else MINUTE)
            unfinished = version[0].startswith(".") or version[0].endswith(_UNFINISHED)
            if (last or settled) and not unfinished and version not in self._fetched:
                try:
                    self._fetch(server, path, version)
                    self._fetched.add(version)
                except (ftplib.error_perm, ftplib.error_temp) as error:  # one file does not hold up the rest
                    self._faults.add("ftpErrors", _readable(f"{path}: {error}"))

    def _fetch(self, server: Any, path: str, version: Version) -> None:
        name, text = version
        piece, offset = bytearray(), 0

        def hand_over() -> None:
            nonlocal offset
            # The receiver gives a piece the time that the stream has reached.
            self._put(Record("ftp", 0.0, text, name=name, sequence=offset, content=bytes(piece)))
            offset += len(piece)
            piece.clear()

        def collect(data: bytes) -> None:
            if len(piece) >= PIECE_BYTES:
                hand_over()
            piece.extend(data)

        # One transfer. fsspec's own files would begin and abort one for each block.
        date = _modified(server, path)
        server.ftp.retrbinary(f"RETR {path}", collect, blocksize=1 << 16)
        has_size = offset + len(piece) == json.loads(text)["size"]
        is_whole = has_size and _modified(server, path) == date
        if not is_whole:
            self._faults.add("ftpErrors", f"{_readable(path)} changed while it was fetched")
        if is_whole or not has_size:  # a piece that ends at the file's size says that the file is whole
            hand_over()


def _has_seconds(file: dict[str, Any]) -> bool:
    return str(file.get("modify"))[:14].isdecimal()


def _modified(server: Any, path: str) -> str | None:
    try:
        return str(server.ftp.voidcmd(f"MDTM {path}")[4:].strip())
    except (ftplib.error_perm, ftplib.error_temp):  # not every server has the command
        return None


def _version(file: dict[str, Any]) -> Version:
    name = _readable(PurePosixPath(file["name"]).name)
    return name, json.dumps({"size": file["size"], "modified": file.get("modify")})


def _readable(text: str) -> str:
    return text.encode(_WIRE).decode(errors="backslashreplace")
