"""The kinds of storage that a cluster offers, as its chart's values name them."""

from typing import Literal

from skerry_model.record import Record


class StorageKind(Record):
    """What an output gets by naming it in `storage`: a claim of its own."""

    storage_class: str = ""
    access_mode: Literal["ReadWriteOnce", "ReadWriteMany"] = "ReadWriteOnce"
    node_local: bool = False
    """Its volumes can be mounted only on the node where they were first used."""
    tier: Literal["hot", "cold"] = "hot"
    """Cold data is moved to the buffer before it is read."""


class ProductStorage(Record):
    url: str = ""
    """Long-term storage. Empty for the buffer's `products/`."""
    secret: str = ""
    """Holds its credentials."""
    cold_claim: str = ""
    """The claim that is mounted as `products/`, if that is not part of the buffer."""


class StorageOptions(Record):
    classes: dict[str, StorageKind] = {}
    scratch: Literal["shared", "local"] = "shared"
    products: ProductStorage = ProductStorage()
