"""Sends a file or a folder to the buffer's imports."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skerry_buffer import BufferFault
from skerry_buffer.entries import TreeEntry, as_text, check_is_utf8, moved
from skerry_buffer.products import check_content, folders_of, links_of
from skerry_buffer.scanning import SourceChanged
from skerry_buffer.sources import list_source, unchanged, until_unchanged
from skerry_client.backend import CHUNK, OnTransfer, Reader, Transfer, with_retries
from skerry_model.api import Upload, UploadFile, inner_path
from skerry_model.refusals import Refused


@dataclass
class Content:
    """A local file or folder, measured. Its paths start with its name."""

    name: str
    tree: list[TreeEntry]
    files: list[UploadFile]
    list_again: Callable[[], list[TreeEntry]]

    @property
    def digest(self) -> str:
        """Covers all that a stage can see of it."""
        entries = [[each.path, each.kind, each.mode, each.mtime_ns, each.target] for each in self.tree]
        return hashlib.sha256(json.dumps([entries, [each.sha256 for each in self.files]]).encode()).hexdigest()[:32]


def name_of(source: Path) -> str:
    return as_text(Path(os.path.abspath(source)).name)  # noqa: PTH100 - a link keeps its own name


@contextmanager
def refusing(source: Path | str) -> Iterator[None]:
    try:
        yield
    except BufferFault as fault:
        raise Refused(f"cannot upload {source}: {fault}") from None


def upload(
    reader: Reader, source: Path, destination: str, home: Path, on_transfer: OnTransfer, *, overwrite: bool
) -> None:
    def once() -> None:
        content = measure(source, destination.rpartition("/")[2], home, on_transfer)
        send(reader, content, destination, on_transfer, overwrite=overwrite)

    with refusing(source):
        until_unchanged(once)


def measure(source: Path, name: str, home: Path, on_transfer: OnTransfer) -> Content:
    """Skerry's own home is left out, for a project that is its own input."""

    def listed() -> list[TreeEntry]:
        return moved(list_source(source, skip=home.resolve()), name)

    check_is_utf8(tree := listed())
    files, done, total = [], 0, sum(entry.size or 0 for entry in tree)
    with unchanged(tree, listed):
        for entry in (each for each in tree if each.kind == "file"):
            checksum = hashlib.sha256()
            for chunk in _chunks(entry, 0):
                checksum.update(chunk)
                on_transfer(Transfer(f"checking {name}", done := done + len(chunk), total))
            check_content(entry, sha256 := checksum.hexdigest())
            fields = {"path": entry.path, "size": entry.size, "mode": entry.mode, "mtime_ns": entry.mtime_ns or 0}
            files.append(UploadFile.model_validate(fields | {"sha256": sha256}))
    return Content(name, tree, files, listed)


def _chunks(file: TreeEntry, offset: int) -> Iterator[bytes]:
    size = file.size or 0
    with Path(file.source).open("rb") as stream:
        stream.seek(offset)
        while offset < size and (chunk := stream.read(min(CHUNK, size - offset))):
            yield chunk
            offset += len(chunk)
        if offset < size or stream.read(1):
            raise SourceChanged(file.path)


def destination_of(source: Path, given: str | None) -> str:
    path = (given or "").removeprefix("./")
    try:
        return inner_path(path + name_of(source) if not path or path.endswith("/") else path)
    except ValueError as error:
        raise Refused(f"the destination {error}") from None


def send(reader: Reader, content: Content, destination: str, on_transfer: OnTransfer, *, overwrite: bool) -> None:
    """Raises SourceChanged, and leaves the imports alone, unless the source is still as it was measured."""
    folders = folders_of(content.tree)
    upload = Upload(
        destination=destination,
        files=content.files,
        folders=[folder.path for folder in folders],
        folder_attributes=folders,
        links=links_of(content.tree),
        overwrite=overwrite,
    )
    files = [entry for entry in content.tree if entry.kind == "file"]
    report = partial(Transfer, f"uploading {content.name}", total=sum(file.size for file in content.files))

    def send_the_rest() -> None:
        receipt = reader.begin_upload(upload)
        if receipt.received is None:
            return
        done = sum(receipt.received)
        on_transfer(report(done))
        with unchanged(content.tree, content.list_again):
            for number, (file, offset) in enumerate(zip(files, receipt.received, strict=True)):
                for chunk in _chunks(file, offset):
                    reader.write_upload(receipt.id, number, file.size or 0, offset, chunk)
                    offset, done = offset + len(chunk), done + len(chunk)
                    on_transfer(report(done))
        reader.finish_upload(receipt.id)

    with_retries(send_the_rest)
