"""What happened to a block. Its state is the fold of these, which hold what was decided, so replay decides nothing.

Events are stored: a field may be added with a default, but none may change its meaning.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from skerry_model.engine import EngineConfig, QueueLink
from skerry_model.record import Record, Stored
from skerry_model.spec.models import Cause
from skerry_model.status import Phase
from skerry_model.storage import StorageOptions

Hook = Literal["beforeRestart", "afterRestart"]
StopCause = Literal["Timeout", "Preempted", "Cancelled", "Restarted", "Finished"]
Budget = Literal["rules", "lost", "unstarted"]


class Submission(Stored):
    """One run of a block."""

    name: str
    uid: str
    run: int = 1
    spec: dict[str, JsonValue]
    folder: str | None = None
    """On a laptop, where relative URLs and Python modules are found."""
    paths: dict[str, str] = {}
    """Where local paths lead that are found elsewhere: those given with `-p`, and those uploaded for this run."""
    products: str
    """The folder or URL under which this run's products go."""
    storage: StorageOptions | None = None
    """What the cluster offers. A laptop keeps everything in its buffer."""
    restored_as: str | None = None
    """After a restore from a backup, the UID of the resource that now stands for the block."""
    claim_uid: str | None = None
    """On a cluster, the UID that the buffer's claim had when the block's resource was last seen."""
    boot: str | None = None
    """The buffer's boot ID when the run began."""

    @property
    def resource_uid(self) -> str:
        return self.restored_as or self.uid


class Source(Record):
    """What stands behind one input of a task."""

    instance: str = Field(alias="node")
    stage: str
    output: str
    select: str | None = None
    optional: bool = False
    url: str | None = None
    """Set where the instance is the transfer task that stages this URL."""
    moves: "Source | None" = None
    """Set where the instance is the transfer task that moves this into the buffer from another tier."""
    folder: str | None = None
    """Set for another block's product, which no instance stands for."""

    @property
    def is_staged(self) -> bool:
        return self.url is not None or self.moves is not None


class Work(Record):
    """All that the attempts at a task share."""

    engine: EngineConfig
    inputs: dict[str, Source] = {}
    claims: dict[str, int] = {}
    """The size of each output that gets a claim of its own."""
    upstream: str = ""
    """A digest of its items and of all the work that it is linked to."""


class Exit(Record):
    """How an attempt ended."""

    cause: Cause | None = None
    """None for a success."""
    code: int | None = None
    message: str = ""
    exceptions: list[str] = []
    passing: bool = False
    """It could not start, for a reason that may pass."""
    result: JsonValue = None
    sources: dict[str, str] = {}
    machine: str | None = None
    """The node on which it ran, or on which it was lost."""
    image: str | None = None
    """The digest of the image that ran."""
    sizes: dict[str, int] = {}
    """Bytes, for each output."""
    seal: str | None = None
    """The ID under which its outputs were sealed."""
    counters: dict[str, int] = {}


class Kept(Record):
    """A success of an earlier run, which this one may reuse."""

    run: int
    stage: str
    fingerprint: dict[str, str]
    identity: str
    result: JsonValue = None
    sources: dict[str, str] = {}
    outputs: dict[str, str] = {}
    """The folder of each output that has not been freed."""
    seal: str | None = None
    sizes: dict[str, int] = {}
    machine: str | None = None
    image: str | None = None
    addresses: dict[str, str] = {}
    resumed: bool = False
    losses: dict[str, int] = {}
    stale: str | None = None
    """Why it cannot be reused, whatever its fingerprint."""
    owed: str | None = None
    """Why an earlier rerun, which ended before replacing it, could not reuse it."""
    unchecked: bool = False
    """A rerun that compares everything ended before accepting it, so `failed` cannot take it on trust."""


class Event(Record):
    at: float = 0
    instance: str = Field("", alias="node")
    """A stage's name, then the index or iteration of each forEach and loop around it. Empty for the block."""


class Begun(Event):
    event: Literal["Begun"] = "Begun"
    submission: Submission
    kept: dict[str, Kept] = {}


class Restored(Event):
    """A snapshot, standing for all the events before it."""

    event: Literal["Restored"] = "Restored"
    submission: Submission
    state: dict[str, JsonValue]


class DependencyMet(Event):
    event: Literal["DependencyMet"] = "DependencyMet"
    block: str
    products: dict[str, str]


class Opened(Event):
    """A group, fan or loop began."""

    event: Literal["Opened"] = "Opened"
    items: list[JsonValue] | None = None
    max_parallel: int | None = None
    min_succeeded: int | None = None
    max_iterations: int | None = None
    timeout: float | None = None


class Iterated(Event):
    event: Literal["Iterated"] = "Iterated"


class Fired(Event):
    """A task's links were satisfied, and its expressions gave this work."""

    event: Literal["Fired"] = "Fired"
    work: Work
    timeout: float | None = None


class InputTaskAdded(Event):
    """A transfer or recompute task was added. It is outside the workflow, and prepares an input."""

    event: Literal["Sent"] = "Sent"
    work: Work


class Compared(Event):
    """A task's inputs are all there, and it was compared with what earlier runs kept."""

    event: Literal["Compared"] = "Compared"
    fingerprint: dict[str, str]
    reused: bool = False
    why: str = ""
    """Why it runs again."""


class Joined(Event):
    """The members of a queue group were given fresh topics."""

    event: Literal["Joined"] = "Joined"
    queue_group: int = Field(alias="circle")
    queues: dict[str, dict[str, QueueLink]]


class Launched(Event):
    event: Literal["Launched"] = "Launched"
    attempt: int
    hook: Hook | None = None
    machines: list[str] = []
    """The node chosen for each of its pods."""


class Started(Event):
    event: Literal["Started"] = "Started"


class Ready(Event):
    """The engine listens on its ports."""

    event: Literal["Ready"] = "Ready"
    addresses: dict[str, str]


class Finishing(Event):
    """The block was asked to end gracefully."""

    event: Literal["Finishing"] = "Finishing"


class Stopping(Event):
    event: Literal["Stopping"] = "Stopping"
    cause: StopCause
    message: str
    not_before: float = 0
    """For a restart: when the stage that caused it starts again."""
    rejoin: bool = False
    """Its topics are given up, and it needs fresh ones."""
    queue_loss: bool = False
    """It restarts because of a loss in Kafka, so the stage's status lists the message."""


class Exited(Event):
    event: Literal["Exited"] = "Exited"
    exit: Exit


class Resumed(Event):
    """The attempt's failure is ignored."""

    event: Literal["Resumed"] = "Resumed"


class Retrying(Event):
    event: Literal["Retrying"] = "Retrying"
    not_before: float
    reason: str
    message: str
    budget: Budget | None = None
    payer: str | None = None
    """The instance whose budget it is: the task, or a group that answered its escalation."""
    memory: int | None = None
    hooks: list[Hook] = []
    rejoin: bool = False
    """It needs fresh topics."""
    queue_loss: bool = False
    """As in `Stopping`."""


class Halted(Event):
    """It starts nothing new, and ends in this phase once what it runs has ended."""

    event: Literal["Halted"] = "Halted"
    final_phase: Phase = Field(alias="verdict")
    reason: str
    message: str


class Ended(Event):
    event: Literal["Ended"] = "Ended"
    phase: Phase
    reason: str = ""
    message: str = ""


class Freed(Event):
    """That output of a stage at or below the instance is no longer needed."""

    event: Literal["Freed"] = "Freed"
    stage: str
    output: str


AnyEvent = Annotated[
    Begun
    | Restored
    | DependencyMet
    | Opened
    | Iterated
    | Fired
    | InputTaskAdded
    | Compared
    | Joined
    | Launched
    | Started
    | Ready
    | Finishing
    | Stopping
    | Exited
    | Resumed
    | Retrying
    | Halted
    | Ended
    | Freed,
    Field(discriminator="event"),
]


class Batch(Stored):
    """Events that were committed together."""

    events: list[AnyEvent]
