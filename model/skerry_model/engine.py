"""What the controller tells an engine and its island, and what the engine says back."""

from typing import Literal

from pydantic import JsonValue

from skerry_model.record import Record, Stored

# Paths in an island, relative to the engine's working folder.
PRIVATE_FOLDER = ".skerry"
CONFIG_FILE = f"{PRIVATE_FOLDER}/engine.json"
OUTCOME_FILE = f"{PRIVATE_FOLDER}/outcome.json"
RESULT_FILE = "result.json"

RESULT_LIMIT = 64 * 1024

EngineKind = Literal["process", "dask", "mpi"]


class Glob(Record):
    """Stands in a command for the island's paths that match, in numeric order."""

    glob: str


class Share(Record):
    """An engine's place among the readers of a shared queue: its rank r is reader `first + r`."""

    first: int
    readers: int


class QueueLink(Record):
    """One engine's view of a Data Queue."""

    topic: str
    partitions: int
    streams: int
    """The queue has ended once this many streams have: one for each rank of each publisher."""
    publishes: bool = False
    subscribes: bool = False
    share: Share | None = None
    """None where every subscriber reads every message."""


class Demand(Record):
    """What one pod or process asks for. Zero stands for not stated."""

    millicpus: int = 0
    memory: int = 0
    extended: dict[str, int] = {}


class EngineConfig(Stored):
    """One attempt at one instance of a stage, with every expression evaluated."""

    name: str
    """Unique to the attempt, and a DNS label of at most 48 characters."""
    block: str
    stage: str
    instance: str
    attempt: int
    index: int | None = None

    kind: EngineKind = "process"
    workers: int = 1
    ranks: int = 1
    ranks_per_pod: int = 1

    command: list[str | Glob] | None = None
    python: str | None = None
    arguments: dict[str, JsonValue] = {}
    env: dict[str, str] = {}
    image: str | None = None
    demand: Demand = Demand()
    pod: dict[str, JsonValue] = {}

    inputs: list[str] = []
    outputs: list[str] = []
    queues: dict[str, QueueLink] = {}

    def stream(self, rank: int) -> str:
        """The name under which this rank publishes."""
        return f"{self.instance}#{rank}" if self.kind == "mpi" else self.instance


class IslandConfig(Stored):
    """An attempt's storage. Paths are relative to the buffer."""

    path: str
    inputs: dict[str, str] = {}
    """The folder behind each `in/NAME`."""
    selects: dict[str, str] = {}
    """The subfolder that an input takes."""
    optional: list[str] = []
    """The inputs that are left out if they have no such subfolder."""
    outputs: list[str] = []
    copies: dict[str, str] = {}
    """The input of which an output starts as a copy."""
    writable: dict[str, str] = {}
    """The folder behind each further name in the island. Only Skerry's own engines get any."""


class Outcome(Stored):
    """How a Python function ended. The runtime leaves it in the island, so that it outlives the pod."""

    exit_code: int
    exceptions: list[str] = []
    """The names of the exception's class and its bases."""
    message: str = ""
    rank: int | None = None
    """Under MPI, the first rank that failed."""
    sources: dict[str, str] = {}
    """The SHA-256 of each source file that was loaded from outside the installed packages, by path."""


class Progress(Record):
    """What `ctx.progress` reports."""

    done: float
    total: float | None = None


class EngineStatus(Stored):
    phase: Literal["Starting", "Running", "Succeeded", "Failed"]
    attempt: int
    reason: str = ""
    message: str = ""
    progress: Progress | None = None
