"""The record that lies beside a delivered product, from which alone its catalogue entry can be rebuilt."""

from pydantic import AwareDatetime, Field, JsonValue

from skerry_model.record import Record, Stored

# Paths in a product's destination.
PRODUCT_FILE = "product.json"
DATA_FOLDER = "data"


class ProductFile(Record):
    path: str
    """Relative to the product's data folder."""
    size: int
    sha256: str


class ProductEntry(Record):
    """What the controller knows of a product before it is delivered."""

    block: str
    uid: str
    run: int
    name: str
    """`STAGE.OUTPUT`."""
    location: str
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    provenance: dict[str, JsonValue] = Field(default_factory=dict)


class Product(ProductEntry, Stored):
    """Written last: a destination that holds this record holds the whole product."""

    delivered_at: AwareDatetime
    files: list[ProductFile]
    empty_folders: list[str] = Field(default_factory=list)
    """A Measurement Set may have some, and an object store cannot keep them."""
