"""Compares products with the catalogue, and reports the result to the operator so that a rerun can redeliver."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skerry_client.archive import ProductAtUrl, StoredProduct, stored_product
from skerry_client.backend import OnTransfer, Reader, Transfer
from skerry_model.api import CatalogueEntry, Finding
from skerry_model.product import PRODUCT_FILE, Product, ProductFile, destination_of
from skerry_model.record import Record
from skerry_model.refusals import Refused

_BATCH_FILES, _BATCH_BYTES = 1000, 1024**3
_EXISTS_TIMEOUT = 10


class Verdict(Record):
    """What a check of one product found."""

    block: str
    name: str
    delivery: str
    location: str
    faults: list[str]
    """A sentence for each file that is not as it was delivered. Empty if the product is whole."""


def verify(reader: Reader, product: CatalogueEntry, on_transfer: OnTransfer) -> Verdict:
    place, faults, done = stored_product(reader, product.location), list[str](), 0
    try:
        listed = place.differences(product)
        faults += listed.values()
        for batch in _batches([file for file in product.files if file.path not in listed]):
            for file, found in zip(batch, place.measure(batch), strict=True):
                if found is None or found.sha256 != file.sha256:
                    faults.append(f"'{file.path}' {'does not match its checksum' if found else 'is missing'}")
            done += sum(file.size for file in batch)
            on_transfer(Transfer(f"verifying {product.name}", done, product.size))
        faults += _record_faults(place, product)
    except Refused as refusal:  # one that cannot be read is not known to be damaged
        faults.append(f"it could not be checked: {refusal}")
    else:
        reader.note(Finding(location=product.location, whole=not faults))
    return Verdict(**product.model_dump(include=set(Verdict.model_fields)), faults=faults)


def _batches(files: Sequence[ProductFile]) -> Iterator[Sequence[ProductFile]]:
    start, size = 0, 0
    for end, file in enumerate(files, 1):
        size += file.size
        if end in (start + _BATCH_FILES, len(files)) or size >= _BATCH_BYTES:
            yield files[start:end]
            start, size = end, 0


def _record_faults(place: StoredProduct, product: CatalogueEntry) -> list[str]:
    if (record := place.record()) is None:
        return [f"its {PRODUCT_FILE} is missing"]
    with suppress(ValueError):
        found = Product.model_validate_json(record)
        if all(
            getattr(found, part) == getattr(product, part) for part in ("files", "folders", "empty_folders", "links")
        ):
            return []
    return [f"its {PRODUCT_FILE} does not match the catalogue"]


def report_gone(reader: Reader, products: Sequence[CatalogueEntry]) -> None:
    """Reports the products at URLs whose record is missing. If a store refuses or is slow, nothing is reported."""
    gone = []

    def check_exists(location: str) -> None:
        with suppress(Refused):
            if not ProductAtUrl(destination_of(location)).exists():
                gone.append(location)

    remote = [each.location for each in products if "://" in each.location]
    threads = [threading.Thread(target=check_exists, args=[location], daemon=True) for location in remote]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + _EXISTS_TIMEOUT
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    for location in gone.copy():
        reader.note(Finding(location=location, whole=False))
