"""The configs of an engine and its island, and the reports and outcome that the engine sends back."""

from typing import Literal

from pydantic import JsonValue

from skerry_model.record import Record, Stored

# Paths in an island, relative to the engine's working folder.
PRIVATE_FOLDER = ".skerry"
CONFIG_FILE = f"{PRIVATE_FOLDER}/engine.json"
OUTCOME_FILE = f"{PRIVATE_FOLDER}/outcome.json"
DASHBOARD_FILE = f"{PRIVATE_FOLDER}/dask-dashboard"
FINISH_FILE = f"{PRIVATE_FOLDER}/finish"  # marks a SIGTERM as a graceful finish
SEALED_FILE = f"{PRIVATE_FOLDER}/sealed.json"  # for a delivery: the mode and checksum of each file of its input
RESULT_FILE = "result.json"
POD_ISLAND = "/island"

RESULT_LIMIT = 64 * 1024
GLOBAL_TOPICS = "skerry.global."
RETENTION = 1024**3
"""The bytes that a global queue keeps, and by default each partition of a real-time block's own."""
JOURNAL_ID_VARIABLE = "SKERRY_JOURNAL_ID"
"""Gives a stream engine the ID that Kafka first gave to its journal's topic in this run."""
CLAIM_PREFIX = "skerry-out-"
LOST_SUFFIX = "~lost"
"""Ends the name of a kept folder to which a lost attempt may still be writing, so that it must be copied."""

EngineKind = Literal["process", "dask", "mpi", "stream"]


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
    realtime: bool = False
    """A subscriber resumes from its last position, and counts what it has missed."""
    retention: int | None = None
    """How many bytes of each partition are kept. None keeps them all."""
    max_lag: float | None = None
    """Set for `overflow: drop`: the age in seconds at which a subscriber skips a message."""
    is_global: bool = False
    since: float | None = None
    """Of a global queue, the time from which a subscriber reads. None starts with the oldest that is kept."""
    bookmarks: str | None = None
    """How the names of the topics with its subscribers' positions start. By default, as its own."""

    @property
    def replays_global(self) -> bool:
        """Whether each attempt reads a global queue from the same start, and must find every message since."""
        return self.is_global and self.subscribes and not self.realtime

    @classmethod
    def to_global(cls, name: str) -> "QueueLink":
        """Every global queue has one shape, so that whoever comes first can make it."""
        return cls(topic=GLOBAL_TOPICS + name, partitions=1, streams=0, retention=RETENTION, is_global=True)


class Cache(Record):
    """A Redis or Valkey server beside an engine."""

    inputs: list[str] = []


class Pool(Record):
    """The warm workers of one `forEach`, one of which runs the engine's function."""

    name: str
    """The instance of that `forEach`."""
    shared: list[str] = []
    """The inputs that are the same for every item."""


class Demand(Record):
    """What one pod or process asks for. Zero stands for not stated."""

    millicpus: int = 0
    memory: int = 0
    extended: dict[str, int] = {}
    space: int = 0
    """Bytes of the buffer, for the whole engine."""


class Port(Record):
    number: int = 0
    """Zero until the launcher has chosen one."""
    protocol: Literal["TCP", "UDP"] = "TCP"


class Claim(Record):
    """The volume of one output of one attempt."""

    name: str
    storage: str
    size: int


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
    dashboard: bool = False
    ranks: int = 1
    ranks_per_pod: int = 1
    cache: Cache | None = None
    pool: Pool | None = None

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
    ports: dict[str, Port] = {}
    realtime: bool = False
    run: int = 1
    journal: str | None = None
    """For a stream engine: the prefix of its own topics. They survive reruns, and are deleted with the block."""

    @property
    def needs_queues(self) -> bool:
        return bool(self.queues) or self.kind == "stream"

    @property
    def pooled(self) -> bool:
        """Whether a pool's worker runs it. A hook of such a stage is a command, with a pod of its own."""
        return self.pool is not None and self.python is not None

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
    claims: dict[str, Claim] = {}
    """The outputs that have a claim of their own."""
    claimed: list[str] = []
    """The inputs that are such outputs."""
    kept: dict[str, str] = {}
    """For each `keep` output, the folder in which earlier attempts have left it."""
    writable: dict[str, str] = {}
    """The folder behind each further name in the island. Only Skerry's own engines get any."""
    allow_empty: list[str] = []
    """The outputs that may be empty even if the program left files beside them."""
    irreplaceable: list[str] = []
    """The inputs that cannot be made again."""
    item: str = ""
    work: str = ""
    """For `keep` outputs: digests of its items in each `forEach`, and of all that a rerun compares."""
    rescued: str = ""
    """Where `keep` data is moved if this attempt must not see it, or could damage it."""
    seal: str | None = None
    """The ID of this execution, which starts the path of each output's seal."""
    boot: str | None = None
    """The buffer's boot ID at the launch."""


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
    counters: dict[str, int] = {}


class Progress(Record):
    """What `ctx.progress` reports."""

    done: float
    total: float | None = None


class Report(Record):
    """A running engine's whole state. Each report replaces the last."""

    progress: Progress | None = None
    ready: bool = False
    counters: dict[str, int] = {}
    """What `ctx.count` has added up in this attempt."""


class EngineStatus(Stored):
    phase: Literal["Starting", "Running", "Succeeded", "Failed"]
    attempt: int
    reason: str = ""
    message: str = ""
    progress: Progress | None = None
