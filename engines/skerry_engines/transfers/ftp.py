"""FTP with listings that can be trusted. fsspec's own gives an empty list for a folder that it could not list."""

import ftplib
import posixpath
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from fsspec.implementations.ftp import FTPFileSystem

_UNKNOWN_COMMAND = ("500", "502", "504")
_UNIX_LINE = re.compile(
    r"(?P<kind>\S)(?P<mode>[-rwxsStT]{9})\S*\s.*?(?P<size>\d+)\s+\w{3}\s+\d{1,2}\s+(?:\d{4}|\d\d?:\d\d) (?P<name>.+)"
)
_TYPES = {"-": "file", "d": "directory", "l": "link", "file": "file", "dir": "directory"}


class StrictFtp(FTPFileSystem):  # type: ignore[misc]
    """A link is listed as what it names, with its target as `destination` if the server reports it."""

    def ls(self, path: str, detail: bool = True, **_: object) -> list[Any]:
        found = [self._resolved(each) for each in self._folder(self._strip_protocol(path)).values()]
        return found if detail else sorted(each["name"] for each in found)

    def info(self, path: str, **_: object) -> dict[str, Any]:
        if (path := self._strip_protocol(path)) == "/":
            return {"name": path, "size": 0, "type": "directory"}
        if not (info := self._folder(posixpath.dirname(path)).get(path)):
            raise FileNotFoundError(path)
        return self._resolved(info)

    def get_file(self, rpath: str, lpath: str, **_: object) -> None:
        # fsspec lists the folder again for each file, and leaves the copy open after an error.
        with open(lpath, "wb") as copy:  # noqa: PTH123
            self.ftp.retrbinary(f"RETR {rpath}", copy.write, self.blocksize)

    def _folder(self, path: str) -> dict[str, dict[str, Any]]:
        """What the folder holds, by path."""
        if path not in self.dircache:
            try:
                found = self._list(path)
            except ftplib.Error as error:
                # One code stands for a folder that is missing and one that is forbidden. This raises for the first.
                if isinstance(error, ftplib.error_perm):
                    self.info(path)
                raise OSError(f"the server did not list '{path}': {error}") from None
            named = {
                posixpath.join(path, name.rpartition("/")[2]): info for name, info in found if name not in (".", "..")
            }
            self.dircache[path] = {name: info | {"name": name} for name, info in named.items()}
        folder: dict[str, dict[str, Any]] = self.dircache[path]
        return folder

    def _list(self, path: str) -> list[tuple[str, dict[str, Any]]]:
        with suppress(ftplib.error_perm):  # then the server sends the facts that it chooses
            self.ftp.sendcmd("OPTS MLST type;size;modify;unique;unix.mode;")
        try:
            facts = list(self.ftp.mlsd(path))
        except ftplib.error_perm as error:
            if not str(error).startswith(_UNKNOWN_COMMAND):
                raise
            return [_from_line(line) for line in self._lines(path) if line and not line.startswith("total ")]
        return [(name, _from_facts(each)) for name, each in facts if each["type"].lower() not in ("cdir", "pdir")]

    def _lines(self, path: str) -> list[str]:
        """Given a path, LIST expands globs, and is silent about a folder that it cannot enter."""
        lines: list[str] = []
        self.ftp.cwd(path)
        try:
            answer = self.ftp.retrlines("LIST -a", lines.append)
        except ftplib.error_perm:
            answer = self.ftp.retrlines("LIST", (lines := []).append)
        if "failed to open" in answer:  # as vsftpd says, under the code for success
            raise ftplib.error_perm(answer)
        return lines

    def _resolved(self, listed: dict[str, Any]) -> dict[str, Any]:
        """Requests the details that the listing left out."""
        info, path = dict(listed), listed["name"]
        if info["type"] == "link":
            info |= {"type": "file", "size": None, "mode": None, "mtime": None}
            with suppress(ftplib.error_perm):
                self.ftp.cwd(path)
                return info | {"type": "directory"}
            with suppress(ftplib.error_perm):
                self.ftp.voidcmd("TYPE I")
                info["size"] = self.ftp.size(path)
        if info["type"] == "file" and not info.get("mtime"):
            with suppress(ftplib.error_perm):
                info["mtime"] = _moment(self.ftp.sendcmd(f"MDTM {path}")[4:])
        return info


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, "%Y%m%d%H%M%S.%f" if "." in text else "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return None


def _from_facts(facts: dict[str, str]) -> dict[str, Any]:
    kind, _, target = facts["type"].partition(":")
    return {
        "type": "link" if kind.lower().endswith("link") else _TYPES.get(kind.lower(), "other"),
        "size": int(facts["size"]) if "size" in facts else None,
        "mode": int(facts["unix.mode"], 8) if "unix.mode" in facts else None,
        "mtime": _moment(facts.get("modify", "")),
        "unique": facts.get("unique"),
        "destination": target,
    }


def _from_line(line: str) -> tuple[str, dict[str, Any]]:
    if not (found := _UNIX_LINE.fullmatch(line)):
        raise ftplib.Error(f"it has no MLSD, and its line {line!r} is not as `ls -l` writes one")
    name, _, target = found["name"].partition(" -> ") if found["kind"] == "l" else (found["name"], "", "")
    mode = int("".join("0" if each in "-ST" else "1" for each in found["mode"]), 2)
    kind = _TYPES.get(found["kind"], "other")
    return name, {"type": kind, "size": int(found["size"]), "mode": mode, "destination": target}
