"""The requests and responses of the operator's API, which a laptop uses in-process and a cluster over HTTP."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from skerry_model.events import Hook, StopCause
from skerry_model.product import Product, ProductFile, ProductFolder, ProductLink
from skerry_model.record import Record, Stored
from skerry_model.spec.models import Cause, ObjectName
from skerry_model.status import Phase

TOKEN_HEADER = "X-Skerry-Token"
LOG_PART = 4 * 1024 * 1024
"""The most bytes of a log that one read returns. A shorter read has reached the end."""

_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.~-]+$")]


class Launch(Record):
    """One attempt at an instance, or one of its hooks."""

    attempt: int
    hook: Hook | None = None
    machines: list[str] = []
    launched_at: float
    started_at: float | None = None
    ended_at: float | None = None
    cause: Cause | StopCause | None = None
    code: int | None = None
    message: str = ""


class InstanceInfo(Record):
    """One instance of a stage: its program, at one index of each forEach and loop around it."""

    id: str
    stage: str
    place: list[int]
    """The index or iteration of each forEach and loop around it, outermost first."""
    hidden: bool
    """Skerry added it, to stage an input or deliver a product."""
    phase: Phase
    reason: str = ""
    message: str = ""
    fired_at: float | None = None
    ended_at: float | None = None
    kept_from: int | None = None
    """The run that made it, if it was reused."""
    rerun: str = ""
    """Why it runs again."""
    launches: list[Launch] = []


class LogQuery(Record):
    """Selects logs. By default, the main member's of each instance's latest launch."""

    stage: str | None = None
    """A stage, a group or an instance."""
    index: int | None = None
    """In the nearest forEach at or around the stage."""
    attempt: int | None = None
    member: str | None = None
    everything: bool = False
    """Earlier attempts, hooks and other members too."""


class Log(Record):
    """Names the log of one member of one launch."""

    block: ObjectName
    uid: str
    run: int
    instance: _Word
    attempt: int
    hook: Hook | None = None
    member: _Word


class Logs(Record):
    complete: list[Log] = []
    growing: list[Log] = []
    ended: bool
    """Whether every matching instance has ended, so that the logs will not grow."""


class CatalogueEntry(Product):
    """A product, with its location as an absolute path or a URL."""

    delivery: str
    """Names the run that delivered it, even after its block is gone."""
    file_count: int
    size: int


class ProductQuery(Record):
    """A search of the catalogue. A product must match every field that is set."""

    block: str | None = None
    name: str | None = None
    """A glob."""
    delivery: str | None = None
    parameters: dict[str, str] = {}
    """Each as it would be typed after `-p`."""
    since: AwareDatetime | None = None
    before: AwareDatetime | None = None
    input: str | None = None
    """Part of the URL, the digest or the name of one of its inputs."""
    file: str | None = None
    """A glob for a file's path, or for any one name in that."""
    brief: bool = False
    """Leave out the files and the provenance, which can be long."""


class ProductFiles(Record):
    """Some files of a product in the buffer."""

    location: str
    paths: list[str]


class Finding(Record):
    """Whether a product is still as it was delivered."""

    location: str
    whole: bool


class Rebuilt(Record):
    entered: list[str] = []
    """Each product, as `BLOCK/DELIVERY/PRODUCT`."""
    faults: dict[str, str] = {}
    """By location, why a product could not be added to the catalogue."""

    def __add__(self, other: "Rebuilt") -> "Rebuilt":
        return Rebuilt(entered=self.entered + other.entered, faults=self.faults | other.faults)


def inner_path(path: str) -> str:
    """Accepts only a relative path that cannot leave its base folder."""
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"{path!r} must be a relative path, with no '.' or '..' in it")
    if path != path.encode(errors="replace").decode():
        raise ValueError(f"{path!r} is not UTF-8")
    return path


InnerPath = Annotated[str, AfterValidator(inner_path)]


class UploadFile(ProductFile):
    path: InnerPath
    size: int = Field(ge=0)
    mtime_ns: int = Field(ge=-(2**63), lt=2**63)
    executable: bool = False
    """With no `mode`, this chooses between 755 and 644."""


class Upload(Stored):
    """A file or a folder to upload to the imports. Its paths start with the destination's last part."""

    format: Literal[1, 2] = 2  # type: ignore[assignment]
    destination: InnerPath
    """Relative to the imports."""
    files: list[UploadFile] = []
    folders: list[InnerPath] = []
    folder_attributes: list[ProductFolder] = []
    """The modes and times of those folders."""
    links: list[ProductLink] = []
    overwrite: bool = False


class Receipt(Record):
    """The progress of an upload."""

    id: str
    received: list[int] | None
    """The bytes received of each file. None if the destination already has the same content."""


class Listing(Record):
    """The files, folders and links at and below a path. Its paths start with that path's last part."""

    files: dict[str, int] = {}
    """The size of each."""
    folders: list[str] = []
    links: dict[str, str] = {}
    """The target of each."""
    special_files: list[str] = []


class BufferUse(Record):
    """In bytes."""

    total: int
    free: int
    products: int = 0
    imports: int = 0
    blocks: dict[str, int] = {}


class Health(Record):
    """The result of the operator's health checks."""

    leader: str | None
    database_fault: str | None
    queues_fault: str | None
    total: int
    free: int


class Dashboard(Record):
    """Where a running Dask engine serves its dashboard: on the loopback of its first pod, or of the laptop."""

    pod: str
    port: int
