"""The record that is stored beside a delivered product, from which alone its catalogue entry can be rebuilt."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from skerry_model.record import Record, Stored

# Paths in a product's destination. The delivery engine also leaves the record in its island, under the same name.
PRODUCT_FILE = "product.json"
SKA_FILE = "ska-data-product.yaml"
DATA_FOLDER = "data"

RECORD_LIMIT = 64 * 1024 * 1024


Mode = Annotated[int, Field(ge=0, le=0o777)]
Nanoseconds = Annotated[int, Field(gt=-(10**21), lt=10**21)]


class ProductFile(Record):
    path: str
    """Relative to the product's data folder."""
    size: int
    sha256: str
    mode: Mode | None = None
    """Its permission bits. Format 1 has none, and no time."""
    mtime_ns: Nanoseconds | None = None


class ProductFolder(Record):
    path: str
    """Empty for the data folder itself."""
    mode: Mode | None = None
    mtime_ns: Nanoseconds | None = None


class ProductLink(Record):
    """A symbolic link that stays inside the data."""

    path: str
    target: str
    mtime_ns: Nanoseconds | None = None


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

    format: Literal[1, 2] = 2  # type: ignore[assignment]
    delivered_at: AwareDatetime
    files: list[ProductFile]
    empty_folders: list[str] = Field(default_factory=list)
    """A Measurement Set may have some, and an object store cannot keep them."""
    folders: list[ProductFolder] = Field(default_factory=list)
    links: list[ProductLink] = Field(default_factory=list)
    on_file_system: bool = False
    """Whether its links and empty folders were made in the data folder. For a store, only this record has them."""


def destination_of(location: str) -> str:
    """The folder that holds a product's data folder and its record."""
    return location.rstrip("/").removesuffix(f"/{DATA_FOLDER}")


def delivery_of(location: str) -> str:
    """The name of the run's folder, given the location at which a product was delivered."""
    return "".join(location.split("/")[-3:-2])
