"""Reads stored products: in the buffer through the operator, and at a URL with this process's credentials."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from skerry_buffer import BufferFault
from skerry_buffer.entries import TreeEntry, below
from skerry_buffer.products import differences, recorded_tree
from skerry_client.backend import Reader, Unreachable, with_retries
from skerry_engines.scrubbing import without_secrets
from skerry_engines.transfers.errors import TransferError, transfer
from skerry_model.api import Listing, Rebuilt
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE, RECORD_LIMIT, Product, ProductFile, destination_of
from skerry_model.refusals import NotFound, Refused

if TYPE_CHECKING:
    from skerry_engines.transfers.destinations import Destination

_DEPTH = 3  # BLOCK/DELIVERY/PRODUCT


class StoredProduct(Protocol):
    """One delivered product. Paths are relative to its data folder."""

    def record(self) -> bytes | None: ...
    def read(self, path: str, offset: int, length: int) -> bytes: ...
    def measure(self, files: Sequence[ProductFile]) -> list[ProductFile | None]:
        """The current size and checksum of each file, or None if it is missing."""

    def differences(self, product: Product) -> dict[str, str]:
        """What a listing of the data shows to be missing, added or changed, by path."""


def tree_of(product: Product) -> list[TreeEntry]:
    try:
        return recorded_tree(product)
    except BufferFault as fault:
        raise Refused(f"cannot use {product.name}: {fault}") from None


def stored_product(reader: Reader, location: str) -> StoredProduct:
    return ProductAtUrl(destination_of(location)) if "://" in location else ProductInBuffer(reader, location)


class ProductInBuffer:
    def __init__(self, reader: Reader, location: str) -> None:
        self._reader, self._location = reader, location

    def record(self) -> bytes | None:
        path = f"{destination_of(self._location)}/{PRODUCT_FILE}"
        try:
            return with_retries(partial(self._reader.read_file, path, 0, RECORD_LIMIT))
        except NotFound:
            return None

    def read(self, path: str, offset: int, length: int) -> bytes:
        return with_retries(partial(self._reader.read_file, f"{self._location}/{path}", offset, length))

    def measure(self, files: Sequence[ProductFile]) -> list[ProductFile | None]:
        return with_retries(partial(self._reader.measure, self._location, [file.path for file in files]))

    def differences(self, product: Product) -> dict[str, str]:
        try:
            listing = with_retries(partial(self._reader.listing, self._location))
        except NotFound:
            listing = Listing()
        found = [
            *(TreeEntry(path, "file", size=size) for path, size in listing.files.items()),
            *(TreeEntry(path, "folder") for path in listing.folders),
            *(TreeEntry(path, "link", target=target) for path, target in listing.links.items()),
            *(TreeEntry(path, "special file") for path in listing.special_files),
        ]
        return dict(differences(tree_of(product), below(found, DATA_FOLDER), exact=product.on_file_system))


class ProductAtUrl:
    """A product's folder, or one above it."""

    def __init__(self, url: str) -> None:
        self._url = url

    def exists(self) -> bool:
        with self._reading() as place:
            return place.exists(PRODUCT_FILE)

    def record(self, folder: str = "") -> bytes | None:
        with self._reading() as place:
            path = f"{folder}{PRODUCT_FILE}"
            return place.read(path, 0, RECORD_LIMIT) if place.exists(path) else None

    def enter(self, reader: Reader, folder: str = "") -> Rebuilt:
        """Puts each whole product at or below the folder in the catalogue."""
        if (record := self.record(folder)) is not None:
            return with_retries(partial(reader.register, record, without_secrets(f"{self._url}/{folder}{DATA_FOLDER}")))
        with self._reading() as place:
            inside = place.folders(folder.rstrip("/")) if folder.count("/") < _DEPTH else []
        rebuilt = Rebuilt()
        for name in () if _is_unfinished(folder, inside) else inside:
            try:
                rebuilt += self.enter(reader, f"{folder}{name}/")
            except Unreachable:
                raise
            except Refused as refusal:
                rebuilt += Rebuilt(faults={without_secrets(f"{self._url}/{folder}{name}"): str(refusal)})
        return rebuilt

    def read(self, path: str, offset: int, length: int) -> bytes:
        with self._reading() as place:
            return place.read(f"{DATA_FOLDER}/{path}", offset, length)

    def measure(self, files: Sequence[ProductFile]) -> list[ProductFile | None]:
        from skerry_engines.transfers.destinations import for_each_file, measure_copy

        def one(number: int) -> tuple[int, ProductFile | None]:
            return number, measure_copy(place, f"{DATA_FOLDER}/{files[number].path}", files[number].path)

        with self._reading() as place:
            found = dict(for_each_file(one, [file.size for file in files], threadsafe=place.threadsafe))
        return [found[number] for number in range(len(files))]

    def differences(self, product: Product) -> dict[str, str]:
        with self._reading() as place:
            found = place.scan(DATA_FOLDER)
        return dict(differences(tree_of(product), found, exact=product.on_file_system and place.is_file_system))

    @cached_property
    def _place(self) -> "Destination":
        from skerry_engines.transfers.destinations import open_destination  # fsspec takes long to load

        return open_destination(self._url)

    @contextmanager
    def _reading(self) -> Iterator["Destination"]:
        try:
            with transfer("read", self._url):
                yield self._place
        except TransferError as error:
            raise Refused(str(error)) from None


def _is_unfinished(folder: str, inside: list[str]) -> bool:
    """Whether this is a partly delivered product, whose data must not be searched for product records."""
    return DATA_FOLDER in inside and "." in Path(folder).name


def enter_all(reader: Reader, place: str) -> Rebuilt:
    """Puts the products at or below a URL or a local folder in the catalogue."""
    return ProductAtUrl(place.rstrip("/") if "://" in place else Path(place).resolve().as_uri()).enter(reader)
