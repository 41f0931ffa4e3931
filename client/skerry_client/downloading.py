"""Copies products from the buffer or long-term storage. Each file appears whole and verified, or not at all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from skerry_buffer.entries import TreeEntry, as_name, as_text, by_path, join, on_disk, printable
from skerry_buffer.files import is_folder, remove_tree
from skerry_buffer.imports import local_path
from skerry_buffer.products import checksum
from skerry_buffer.writing import make_link, make_writable_folder, set_attributes
from skerry_client.archive import StoredProduct, stored_product, tree_of
from skerry_client.backend import CHUNK, OnTransfer, Reader, Transfer
from skerry_model.api import CatalogueEntry, Finding, inner_path
from skerry_model.refusals import Refused

_ADVICE = "choose another folder with -o, or give --overwrite"


def download(
    reader: Reader, products: Sequence[CatalogueEntry], folder: Path, on_transfer: OnTransfer, *, overwrite: bool
) -> dict[str, Path]:
    """Puts each product in a subfolder of its name. All conflicts are found before anything is written."""
    downloads = [_Download(reader, product, folder.absolute(), overwrite=overwrite) for product in products]
    for each in downloads:
        each.write(on_transfer)
    return {product.name: each.place for product, each in zip(products, downloads, strict=True)}


class _Download:
    def __init__(self, reader: Reader, product: CatalogueEntry, folder: Path, *, overwrite: bool) -> None:
        self._reader, self._product, self._tree = reader, product, tree_of(product)
        self._source: StoredProduct = stored_product(reader, product.location)
        try:
            self.place = folder / as_name(inner_path(product.name))
        except ValueError as error:
            raise Refused(f"the catalogue's entry is damaged: {error}") from None
        if (local := local_path(product.location)) and Path(local).resolve().is_relative_to(self.place.resolve()):
            raise Refused(f"{self.place} is where {product.name} was delivered; choose another folder with -o")
        for fault in self._source.differences(product).values():
            self._note_damage()
            raise Refused(f"{product.location} does not match its checksums and list of files: {fault}")

        self._up_to_date: set[str] = set()
        self._other_kind: list[Path] = []
        self._other_content: list[Path] = []
        self._stale: list[Path] = []
        self._partials: list[Path] = []
        # Nothing is ever removed through a link, even if the user made that.
        if is_folder(self.place) or (self.place.is_dir() and not overwrite):
            self._scan_existing()
        elif os.path.lexists(self.place):
            self._other_kind.append(self.place)
        for path in () if overwrite else (*self._other_kind, *self._other_content):
            raise Refused(f"{printable(str(path))} is there with other content; {_ADVICE}")
        for path in () if overwrite else self._stale:
            raise Refused(f"{printable(str(path))} is no part of {product.name}; {_ADVICE}")

    def _scan_existing(self) -> None:
        """Classifies the files already there. It enters only the product's own folders, and follows no link."""
        table, waiting = by_path(self._tree), [""]
        partials = {_partial_path(each) for each in self._tree if each.kind == "file"}
        while waiting:
            with os.scandir(on_disk(self.place, folder := waiting.pop())) as listing:
                found = sorted(listing, key=lambda each: each.name)
            for there in found:
                path, is_file = join(folder, as_text(there.name)), there.is_file(follow_symlinks=False)
                if (entry := table.get(path)) is None:
                    if path not in partials:
                        self._stale.append(Path(there))
                    else:
                        (self._partials if is_file else self._other_kind).append(Path(there))
                elif entry.kind == "folder" and there.is_dir(follow_symlinks=False):
                    waiting.append(path)
                elif entry.kind == "link" and there.is_symlink() and as_text(os.readlink(there)) == entry.target:  # noqa: PTH115
                    self._up_to_date.add(path)
                elif entry.kind != "file" or not is_file:
                    self._other_kind.append(Path(there))
                elif there.stat().st_size == entry.size and checksum(there.path) == entry.sha256:
                    self._up_to_date.add(path)
                else:
                    self._other_content.append(Path(there))

    def write(self, on_transfer: OnTransfer) -> None:
        for path in (*self._other_kind, *self._stale):
            make_writable_folder(path.parent)
            remove_tree(path)
            if os.path.lexists(path):
                raise Refused(f"{printable(str(path))} is in the way, and cannot be removed")
        for entry in self._tree:
            if entry.kind == "folder":
                make_writable_folder(self._path(entry.path))
        files = [each for each in self._tree if each.kind == "file" and each.path not in self._up_to_date]
        done, total = 0, sum(file.size or 0 for file in files)
        replaced = set(self._other_content)
        for file in files:
            if (path := self._path(file.path)) not in replaced and os.path.lexists(path):
                raise Refused(f"this disk cannot tell {path} from another name in {self._product.name}")
            for held in self._fetch(file):
                on_transfer(Transfer(f"downloading {self._product.name}", done + held, total))
            done += file.size or 0
        for part_file in self._partials:
            part_file.unlink(missing_ok=True)
        for entry in self._tree:
            if entry.kind == "link" and entry.path not in self._up_to_date:
                make_link(self._path(entry.path), entry)
        for entry in reversed(self._tree):
            set_attributes(self._path(entry.path), entry)

    def _fetch(self, file: TreeEntry) -> Iterator[int]:
        """Resumes from the partial file of an earlier try, and yields the number of bytes written so far."""
        part_file, size = self._path(_partial_path(file)), file.size or 0
        with part_file.open("ab") as copy:
            yield (resumed_at := copy.tell())
            while (held := copy.tell()) < size:
                if not (chunk := self._source.read(file.path, held, min(CHUNK, size - held))):
                    break
                copy.write(chunk)
                copy.flush()
                yield copy.tell()
            os.fsync(copy)
        if checksum(part_file) == file.sha256:
            part_file.replace(self._path(file.path))
            return
        part_file.unlink()
        if not resumed_at:
            self._note_damage()
            raise Refused(
                f"{self._product.location}/{file.path} does not match its checksum: it has changed since delivery"
            )
        yield from self._fetch(file)

    def _path(self, path: str) -> Path:
        return Path(on_disk(self.place, path))

    def _note_damage(self) -> None:
        """So that the next rerun delivers it again."""
        self._reader.note(Finding(location=self._product.location, whole=False))


def _partial_path(file: TreeEntry) -> str:
    """The checksum is quoted, since a damaged record may have anything there."""
    return join(file.path.rpartition("/")[0], f".{quote(str(file.sha256)[:16], safe='')}.part")
