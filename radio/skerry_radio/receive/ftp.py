"""Files that appear in a folder of an FTP server."""

import ftplib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

import fsspec

from skerry_radio.errors import BadInput
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import Record
from skerry_radio.receive.source import Source

PIECE_BYTES = 4 << 20
POLL = 0.5
TIMEOUT = 10
_UNFINISHED = (".part", ".tmp", ".filepart")

Version = tuple[str, str]
"""A file's name, and the text of its records."""


def completed(record: Record) -> Version | None:
    """The file of which this is the last piece."""
    end = (record.sequence or 0) + len(record.content or b"")
    return (str(record.name), record.text) if end == json.loads(record.text)["size"] else None


class FtpSource(Source):
    """Fetches each file once it has stopped changing, and again if it changes later. It leaves the server as it is."""

    def __init__(self, url: str, stored: Iterable[Version], put: Callable[[Record], None], faults: Faults) -> None:
        parts = urlsplit(url)
        if parts.scheme != "ftp" or not parts.hostname:
            raise BadInput("`ftp` must name a folder, as ftp://[USER[:PASSWORD]@]HOST[:PORT]/FOLDER")
        password = unquote(parts.password) if parts.password else os.environ.get("FTP_PASSWORD", "")
        self._server = {"host": parts.hostname, "port": parts.port or 21, "timeout": TIMEOUT}
        self._server |= {"username": unquote(parts.username or ""), "password": password}
        self._folder = unquote(parts.path) or "/"
        self._fetched = set(stored)
        self._listed: set[Version] = set()
        super().__init__(put, faults)

    def _follow(self) -> None:
        last = False
        while not last:
            last = self._closing.wait(POLL)  # the last look takes all that is there
            try:
                server = fsspec.filesystem("ftp", **self._server)
                with closing(server.ftp):
                    self._look(server, last=last)
            except (ftplib.Error, OSError, EOFError, ValueError) as error:
                self._faults.add("ftpErrors", f"{self._folder} on {self._server['host']}: {error!r}")

    def _look(self, server: Any, *, last: bool) -> None:
        files = [each for each in server.ls(self._folder) if each["type"] == "file"]
        files.sort(key=lambda each: (each.get("modify", ""), each["name"]))
        versions = {_version(each): each["name"] for each in files}
        before, self._listed = self._listed, set(versions)
        for version, path in versions.items():
            unfinished = version[0].startswith(".") or version[0].endswith(_UNFINISHED)
            if (last or version in before) and not unfinished and version not in self._fetched:
                try:
                    self._fetch(server, path, version)
                    self._fetched.add(version)
                except ftplib.error_perm as error:  # one file that may not be read does not hold up the rest
                    self._faults.add("ftpErrors", f"{path}: {error}")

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
        server.ftp.retrbinary(f"RETR {path}", collect, blocksize=1 << 16)
        hand_over()


def _version(file: dict[str, Any]) -> Version:
    return PurePosixPath(file["name"]).name, json.dumps({"size": file["size"], "modified": file.get("modify")})
