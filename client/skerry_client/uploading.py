"""Sends a file or a folder to the buffer's imports."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skerry_client.backend import CHUNK, OnTransfer, Reader, Transfer, persistently
from skerry_operator.inspection import Refused
from skerry_operator.inspection.records import Upload, UploadFile, inner_path


@dataclass
class Content:
    """A local file or folder, measured. Its paths start with its name."""

    name: str
    files: dict[Path, UploadFile] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)

    @property
    def digest(self) -> str:
        files = [[each.path, each.sha256, each.executable] for each in self.files.values()]
        return hashlib.sha256(json.dumps([files, self.folders]).encode()).hexdigest()[:32]


def name_of(source: Path) -> str:
    return Path(os.path.abspath(source)).name  # noqa: PTH100 - a link keeps its own name


def measure(source: Path, name: str, home: Path, on_transfer: OnTransfer) -> Content:
    """Links are followed. Skerry's own home is left out, for a project that is its own input."""
    content = Content(name)
    entries = list(_walk(source, name, home.resolve(), ()))
    done, total = 0, sum(found.st_size for _, _, found in entries if stat.S_ISREG(found.st_mode))
    for local, path, found in entries:
        if stat.S_ISDIR(found.st_mode):
            content.folders.append(path)
            continue
        checksum, size = hashlib.sha256(), 0
        with local.open("rb") as file:
            while chunk := file.read(CHUNK):
                checksum.update(chunk)
                size, done = size + len(chunk), done + len(chunk)
                on_transfer(Transfer(f"checking {name}", done, total))
        content.files[local] = UploadFile(
            path=path,
            size=size,
            sha256=checksum.hexdigest(),
            mtime_ns=found.st_mtime_ns,
            executable=bool(found.st_mode & stat.S_IXUSR),
        )
    return content


def _walk(local: Path, path: str, home: Path, inside: tuple[Path, ...]) -> Iterator[tuple[Path, str, os.stat_result]]:
    found, real = local.stat(), local.resolve()
    if inside and real == home:
        return
    if path != path.encode(errors="replace").decode():
        raise Refused(f"the name of {local} is not UTF-8; rename it")
    if real in inside:
        raise Refused(f"the link {local} leads to a folder that holds it")
    if not stat.S_ISREG(found.st_mode) and not stat.S_ISDIR(found.st_mode):
        raise Refused(f"{local} is neither a file nor a folder")
    yield local, path, found
    for entry in sorted(local.iterdir()) if stat.S_ISDIR(found.st_mode) else ():
        yield from _walk(entry, f"{path}/{entry.name}", home, (*inside, real))


def destination_of(source: Path, given: str | None) -> str:
    path = (given or "").removeprefix("./")
    try:
        return inner_path(path + name_of(source) if not path or path.endswith("/") else path)
    except ValueError as error:
        raise Refused(f"the destination {error}") from None


def send(reader: Reader, content: Content, destination: str, on_transfer: OnTransfer, *, overwrite: bool) -> None:
    files = list(content.files.values())
    upload = Upload(destination=destination, files=files, folders=content.folders, overwrite=overwrite)
    what, total = f"uploading {content.name}", sum(file.size for file in files)

    def send_the_rest() -> None:
        receipt = reader.begin_upload(upload)
        if receipt.received is None:
            return
        done = sum(receipt.received)
        on_transfer(Transfer(what, done, total))
        for number, ((local, file), offset) in enumerate(zip(content.files.items(), receipt.received, strict=True)):
            with local.open("rb") as source:
                source.seek(offset)
                while offset < file.size:
                    if not (chunk := source.read(min(CHUNK, file.size - offset))):
                        raise Refused(f"{local} shrank while it was being sent; send it again")
                    reader.write_upload(receipt.id, number, file.size, offset, chunk)
                    offset, done = offset + len(chunk), done + len(chunk)
                    on_transfer(Transfer(what, done, total))
        reader.finish_upload(receipt.id)

    persistently(send_the_rest)
