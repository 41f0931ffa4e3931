"""The record that lies beside a delivered product, from which alone its catalogue entry can be rebuilt."""

from pydantic import AwareDatetime, Field, JsonValue

from skerry_model.record import Record, Stored

# Paths in a product's destination. The delivery engine also leaves the record in its island, under the same name.
PRODUCT_FILE = "product.json"
SKA_FILE = "ska-data-product.yaml"
DATA_FOLDER = "data"

RECORD_LIMIT = 64 * 1024 * 1024


class ProductFile(Record):
    path: str
    """Relative to the product's data folder."""
    size: int
    sha256: str


class StageLineage(Record):
    """Those instances of one stage from which a product came."""

    stage: str
    instances: int
    places: list[str] = []
    """Their indices and iterations, as runs such as `2.0-99`. After the first few runs, `…` stands for the rest."""
    reads: list[str] = []
    """The outputs that they read, as `STAGE.OUTPUT`."""
    images: list[str] = []
    """The digests of the images that ran."""
    kept: int = 0
    """How many of them an earlier run made."""
    resumed: int = 0
    """How many of them failed, and were published by a `resume` rule."""
    dropped: int = 0
    """How many other instances of the stage were dropped."""


class InputLineage(Record):
    """Data from outside the block."""

    url: str
    digest: str
    product: str | None = None
    """`BLOCK/STAGE.OUTPUT`, if it is another block's product."""


class Provenance(Record):
    spec: dict[str, JsonValue] = {}
    stages: list[StageLineage] = []
    """In the order of the spec."""
    inputs: list[InputLineage] = []


class ProductEntry(Record):
    """What the controller knows of a product before it is delivered."""

    block: str
    uid: str
    run: int
    name: str
    """`STAGE.OUTPUT`."""
    location: str
    """Its data folder, which ends in `BLOCK/DELIVERY/PRODUCT/data`."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    provenance: Provenance = Provenance()


class Product(ProductEntry, Stored):
    """Written last: a destination that holds this record holds the whole product."""

    delivered_at: AwareDatetime
    files: list[ProductFile]
    empty_folders: list[str] = Field(default_factory=list)
    """A Measurement Set may have some, and an object store cannot keep them."""


def destination_of(location: str) -> str:
    """The folder that holds a product's data folder and its record."""
    return location.rstrip("/").removesuffix(f"/{DATA_FOLDER}")


def delivery_of(location: str) -> str:
    """The name of the run's folder, given the location at which a product was delivered."""
    return "".join(location.split("/")[-3:-2])
