"""Copies products from the buffer or long-term storage. Each file appears whole and verified, or not at all."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from skerry_client.archive import StoredProduct, stored_product
from skerry_client.backend import CHUNK, OnTransfer, Reader, Transfer
from skerry_model.product import ProductFile
from skerry_operator.inspection import Refused
from skerry_operator.inspection.records import CatalogueEntry, inner_path


def download(
    reader: Reader, products: Sequence[CatalogueEntry], folder: Path, on_transfer: OnTransfer, *, overwrite: bool
) -> dict[str, Path]:
    """Puts each product in a subfolder of its name. All that is in the way is found before anything is written."""
    places = {product.name: _below(folder.absolute(), product.name) for product in products}
    wanted = {product.name: list(_missing(product, places[product.name], overwrite)) for product in products}
    for product in products:
        place, source = places[product.name], stored_product(reader, product.location)
        for each in [place, *(_below(place, path) for path in product.empty_folders)]:
            each.mkdir(parents=True, exist_ok=True)
        done, total = 0, sum(file.size for file in wanted[product.name])
        for file in wanted[product.name]:
            for held in _fetch(source, product.location, file, _below(place, file.path)):
                on_transfer(Transfer(f"downloading {product.name}", done + held, total))
            done += file.size
    return places


def _below(folder: Path, path: str) -> Path:
    try:
        return folder / inner_path(path)
    except ValueError as error:
        raise Refused(f"the catalogue's entry is damaged: {error}") from None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _missing(product: CatalogueEntry, place: Path, overwrite: bool) -> Iterator[ProductFile]:
    for file in product.files:
        target = _below(place, file.path)
        if target.is_file() and target.stat().st_size == file.size and _checksum(target) == file.sha256:
            continue
        if os.path.lexists(target) and not overwrite:
            raise Refused(f"{target} is there with other content; choose another folder with -o, or give --overwrite")
        yield file
    # What another run left would pass for a part of this product.
    own = {file.path for file in product.files} | {str(_draft(Path(file.path), file)) for file in product.files}
    for path in place.rglob("*"):
        if not path.is_dir() and str(path.relative_to(place)) not in own and not overwrite:
            raise Refused(f"{path} is no part of {product.name}; choose another folder with -o, or give --overwrite")


def _draft(target: Path, file: ProductFile) -> Path:
    return target.with_name(f".{file.sha256[:16]}.part")


def _fetch(source: StoredProduct, location: str, file: ProductFile, target: Path) -> Iterator[int]:
    """Goes on from the draft that an earlier try left, and yields how many bytes it holds."""
    draft = _draft(target, file)
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("ab") as copy:
        yield (resumed_at := copy.tell())
        while (held := copy.tell()) < file.size:
            if not (chunk := source.read(file.path, held, min(CHUNK, file.size - held))):
                break
            copy.write(chunk)
            copy.flush()
            yield copy.tell()
        os.fsync(copy)
    if _checksum(draft) == file.sha256:
        draft.replace(target)
        return
    draft.unlink()
    if not resumed_at:
        raise Refused(f"{location}/{file.path} does not match its checksum: it has changed since it was delivered")
    yield from _fetch(source, location, file, target)
