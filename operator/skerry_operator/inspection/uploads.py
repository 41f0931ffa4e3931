"""Takes files and folders into the buffer's imports.

An upload gathers in a draft, which outlives a broken connection, and appears whole, by rename. Nothing in the imports
is ever written to, since running blocks hold hard links to what is there.
"""

import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from skerry_buffer import Buffer
from skerry_buffer.buffer import IMPORTS
from skerry_buffer.files import is_folder, remove_tree, sync, write_durably
from skerry_model.units import format_bytes
from skerry_operator.inspection.files import Files
from skerry_operator.inspection.records import Listing, Receipt, Upload
from skerry_operator.inspection.refusals import NotFound, Refused

_DRAFTS = "uploads"
_RECORD = "upload.json"
_ABANDONED = 7 * 24 * 3600  # seconds


class Uploads:
    def __init__(self, buffer: Buffer) -> None:
        self._buffer, self._files = buffer, Files(buffer)
        self._drafts = buffer.root / _DRAFTS

    def begin(self, upload: Upload) -> Receipt:
        """Opens a draft, or finds the one that the same upload left."""
        _check_is_a_tree(upload)
        record = upload.model_dump_json().encode()
        id = hashlib.sha256(record).hexdigest()[:32]
        if self._is_there(upload):
            return Receipt(id=id, received=None)
        self._drop_abandoned()
        draft = self._drafts / id
        parts = [draft / _part(number, file.size) for number, file in enumerate(upload.files)]
        received = [part.stat().st_size if part.exists() else 0 for part in parts]
        needed, free = (
            sum(file.size for file in upload.files) - sum(received),
            shutil.disk_usage(self._buffer.root).free,
        )
        if needed > free:
            raise Refused(f"it needs {format_bytes(needed)}, and the buffer has {format_bytes(free)} free")
        write_durably(draft / _RECORD, record)
        with self._draft(id):
            for part in parts:
                part.touch()
        return Receipt(id=id, received=received)

    def write(self, id: str, number: int, size: int, offset: int, content: bytes) -> None:
        """Adds to the file with this number and size. Sending the same bytes twice is harmless."""
        with self._draft(id) as draft:
            if not (part := draft / _part(number, size)).exists():
                raise NotFound(f"the upload has no file {number} of {size} bytes")
            if not 0 <= offset <= part.stat().st_size or offset + len(content) > size:
                raise Refused(f"{part.stat().st_size} of the file's {size} bytes are here, which these do not follow")
            with part.open("r+b") as file:
                file.seek(offset)
                file.write(content)
            os.utime(draft)

    def finish(self, id: str) -> None:
        with self._draft(id) as draft:
            upload = Upload.model_validate_json((draft / _RECORD).read_bytes())
            if not self._is_there(upload):
                self._put_in_place(_assemble(upload, draft), upload.destination)
            remove_tree(draft)

    def _is_there(self, upload: Upload) -> bool:
        """Whether the destination has this content. Refuses if it has another that may not be replaced."""
        path = PurePosixPath(IMPORTS, upload.destination)
        try:
            found = self._files.listing(str(path))
        except NotFound:
            return False
        if bool(found.folders) != bool(upload.folders):
            kind = "folder" if found.folders else "file"
            raise Refused(f"{path} is a {kind}; choose another destination, or end it with / to upload into a folder")

        def checksum(name: str) -> str:
            with self._files.open(str(path.parent / name)) as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        wanted = Listing(files={file.path: file.size for file in upload.files}, folders=sorted(upload.folders))
        if found == wanted and all(checksum(file.path) == file.sha256 for file in upload.files):
            return True
        if not upload.overwrite:
            raise Refused(f"{path} is there with other content; choose another destination, or give --overwrite")
        return False

    def _put_in_place(self, whole: Path, destination: str) -> None:
        target = self._buffer.root / IMPORTS / destination
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_folder(target):
            self._buffer.discard(target)
        whole.replace(target)
        sync(target.parent)
        self._buffer.empty_trash()

    @contextmanager
    def _draft(self, id: str) -> Iterator[Path]:
        """Holds the draft's lock, so that a late write cannot reach a file that has become an import."""
        draft, gone = self._drafts / id, NotFound("there is no such upload; begin it again")
        if not re.fullmatch("[0-9a-f]{32}", id):
            raise gone
        try:
            lock = (draft / "lock").open("ab")
        except FileNotFoundError:
            raise gone from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (draft / _RECORD).exists():
                raise gone
            yield draft

    def _drop_abandoned(self) -> None:
        for draft in self._drafts.glob("*"):
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED:
                    remove_tree(draft)


def _part(number: int, size: int) -> str:
    # With the size in the name, a write need not read the record, which may list a million files.
    return f"{number}-{size}"


def _check_is_a_tree(upload: Upload) -> None:
    name, folders = PurePosixPath(upload.destination).name, set(upload.folders)
    paths = [*upload.folders, *(file.path for file in upload.files)]
    stray = [path for path in paths if path != name and path.rpartition("/")[0] not in folders]
    if stray or name not in paths or len(set(paths)) < len(paths):
        raise Refused(f"an upload must list {name!r}, and each folder and file in it once")


def _assemble(upload: Upload, draft: Path) -> Path:
    """Verifies the parts, and moves them into the tree that they make."""
    parts = [draft / _part(number, file.size) for number, file in enumerate(upload.files)]
    for file, part in zip(upload.files, parts, strict=True):
        if not part.exists() or part.stat().st_size < file.size:
            raise Refused(f"{file.path} has not arrived whole")
        with part.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != file.sha256:
                part.write_bytes(b"")
                raise Refused(f"{file.path} does not match its checksum; if it was being written to, send it again")
            os.fsync(content)
    tree = draft / "tree"
    remove_tree(tree)
    folders = [tree, *(tree / folder for folder in sorted(upload.folders))]
    for folder in folders:
        folder.mkdir()
    for file, part in zip(upload.files, parts, strict=True):
        part.chmod(0o755 if file.executable else 0o644)
        os.utime(part, ns=(file.mtime_ns, file.mtime_ns))
        part.rename(tree / file.path)
    for folder in folders:
        sync(folder)
    return tree / PurePosixPath(upload.destination).name
