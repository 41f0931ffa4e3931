"""Takes files and folders into the buffer's imports.

An upload collects in a draft, which survives a broken connection, and is then renamed into place. Nothing in the
imports is ever written to, since running blocks hold hard links to what is there.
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

from skerry_buffer.buffer import IMPORTS, RESCUED, Buffer, BufferFault
from skerry_buffer.entries import (
    TreeEntry,
    as_name,
    as_tree,
    below,
    by_path,
    check_depth,
    moved,
    on_disk,
    refuse_link,
    replace_outside_links,
)
from skerry_buffer.files import is_folder, remove_tree, sync, write_durably
from skerry_buffer.products import checksum, differences, entries_of
from skerry_buffer.reading import Files
from skerry_buffer.writing import mode_on_disk, set_attributes, write_tree
from skerry_model.api import Receipt, Upload
from skerry_model.product import ProductFolder
from skerry_model.refusals import NotFound, Refused
from skerry_model.units import format_bytes

_DRAFTS = "uploads"
_RECORD = "upload.json"
_ABANDONED = 7 * 24 * 3600  # seconds


class Uploads:
    def __init__(self, buffer: Buffer) -> None:
        self._buffer, self._files = buffer, Files(buffer)
        self._drafts = buffer.root / _DRAFTS

    def begin(self, upload: Upload) -> Receipt:
        """Opens a draft, or finds the one that the same upload left."""
        tree = _tree_of(upload)
        record = upload.model_dump_json().encode()
        id = hashlib.sha256(record).hexdigest()[:32]
        same = self._same_content(upload, tree)
        if same and _same_attributes(tree, same):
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
            for number, (file, part) in enumerate(zip(upload.files, parts, strict=True)):
                if same:  # only modes or times differ, so nothing need be sent
                    shutil.copyfile(same[file.path].source, part)
                    received[number] = file.size
                else:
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
            same = self._same_content(upload, tree := _tree_of(upload))
            if not (same and _same_attributes(tree, same)):
                self._put_in_place(_assemble(upload, tree, draft), upload.destination)
            remove_tree(draft)

    def _same_content(self, upload: Upload, tree: list[TreeEntry]) -> dict[str, TreeEntry] | None:
        """What the destination holds, if that is this content. Refuses if it has another that may not be replaced."""
        path = PurePosixPath(IMPORTS, upload.destination)
        try:
            found = self._files.scan(str(path))
        except NotFound:
            return None
        if found[0].kind != tree[0].kind:
            advice = "choose another destination, or end it with / to upload into a folder"
            raise Refused(f"{path} is a {found[0].kind}; {advice}")
        table = by_path(found)
        if not any(differences(tree, found, exact=True)) and all(
            checksum(table[file.path].source) == file.sha256 for file in upload.files
        ):
            return table
        if not upload.overwrite:
            raise Refused(f"{path} is there with other content; choose another destination, or give --overwrite")
        return None

    def _put_in_place(self, whole: Path, destination: str) -> None:
        target = self._buffer.root / IMPORTS / as_name(destination)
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


def _tree_of(upload: Upload) -> list[TreeEntry]:
    """Its paths start with the destination's last part."""
    name, folders = PurePosixPath(upload.destination).name, set(upload.folders)
    paths = [*upload.folders, *(each.path for each in upload.files), *(each.path for each in upload.links)]
    stray = [path for path in paths if path.partition("/")[0] != name]
    stray += [path for path in paths if path != name and path.rpartition("/")[0] not in folders]
    if stray or name not in paths or len(set(paths)) < len(paths) or any(link.path == name for link in upload.links):
        raise Refused(f"an upload must list {name!r}, and each folder and file in it once")
    if PurePosixPath(upload.destination).parts[:1] == (RESCUED,):
        raise Refused(f"{RESCUED}/ holds data that cannot be had again, so no upload may go there; give another name")
    described = {folder.path: folder for folder in upload.folder_attributes}
    files = [
        file.model_copy(update={"mode": 0o755 if file.executable else 0o644}) if file.mode is None else file
        for file in upload.files
    ]
    entries = entries_of(files, [described.get(each) or ProductFolder(path=each) for each in folders], upload.links)
    try:
        check_depth(upload.destination)
        root, *inside = replace_outside_links(as_tree(below(entries, name)), refuse_link)
    except BufferFault as fault:
        raise Refused(f"cannot take {name}: {fault}") from None
    if root.kind == "folder" and root.mode is not None:  # only a folder that can be written to can be moved
        root = root._replace(mode=root.mode | 0o700)
    return moved([root, *inside], name)


def _same_attributes(tree: list[TreeEntry], found: dict[str, TreeEntry]) -> bool:
    return all(
        mode_on_disk(each) in (None, found[each.path].mode) and each.mtime_ns in (None, found[each.path].mtime_ns)
        for each in tree
    )


def _assemble(upload: Upload, tree: list[TreeEntry], draft: Path) -> Path:
    """Verifies the parts, and moves them into the tree that they make."""
    parts = {file.path: draft / _part(number, file.size) for number, file in enumerate(upload.files)}
    for file in upload.files:
        if not (part := parts[file.path]).exists() or part.stat().st_size < file.size:
            raise Refused(f"{file.path} has not arrived whole")
        if checksum(part) != file.sha256:
            part.write_bytes(b"")
            raise Refused(f"{file.path} does not match its checksum; if it was being written to, send it again")

    def move_in(file: TreeEntry, path: str) -> None:
        set_attributes(parts[file.path].rename(path), file)
        sync(Path(path))

    remove_tree(root := draft / "tree")
    root.mkdir()
    write_tree(root, [TreeEntry("", "folder"), *tree], move_in)
    for folder in (each for each in tree if each.kind == "folder"):
        sync(Path(on_disk(root, folder.path)))
    return Path(on_disk(root, tree[0].path))
