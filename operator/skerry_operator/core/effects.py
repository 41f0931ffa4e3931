"""What the core asks of the shell."""

from dataclasses import dataclass

from skerry_buffer.layout import LogId, ProductId
from skerry_buffer.operations import FileOperation
from skerry_model.engine import EngineConfig, EngineStatus, IslandConfig, QueueLink

# Admission is not recorded, so these take effect at once, and a grant can join the same commit.


@dataclass(frozen=True)
class Request:
    """Requests resources for these engines, all at once."""

    ticket: str
    engines: dict[str, EngineConfig]
    since: float
    shuns: frozenset[str] = frozenset()
    """Machines to avoid, since an attempt was lost there."""


@dataclass(frozen=True)
class Withdraw:
    ticket: str


@dataclass(frozen=True)
class Occupy:
    """After a restart: this engine already holds its resources."""

    engine: EngineConfig
    machines: list[str]


@dataclass(frozen=True)
class Vacate:
    """Releases the resources that a task holds."""

    instance: str
    lost_on: str | None = None


Admission = Request | Withdraw | Occupy | Vacate


# Recovery derives these again from the state.


@dataclass(frozen=True)
class Launch:
    engine: EngineConfig
    island: IslandConfig
    logs: LogId
    machines: list[str]
    fresh_island: bool = True
    adopt: bool = False
    """It was launched before a restart: follow it if it exists, and never start it."""


@dataclass(frozen=True)
class Stop:
    engine: str
    graceful: bool = False
    """Its outputs will be published, so it is given time to close them."""


@dataclass(frozen=True)
class ClosePorts:
    service: str


@dataclass(frozen=True)
class Clear:
    """The engine's end is on record, so its pods can go."""

    engine: str


@dataclass(frozen=True)
class PublishStatus:
    instance: str
    status: EngineStatus


@dataclass(frozen=True)
class Catalogue:
    product: ProductId


@dataclass(frozen=True)
class Wake:
    """Sets a timer."""

    instance: str
    at: float


@dataclass(frozen=True)
class EndStreams:
    link: QueueLink
    streams: tuple[str, ...]


@dataclass(frozen=True)
class DropTopics:
    prefix: str


@dataclass(frozen=True)
class RenewLogin:
    """The response to a loss in Kafka is committed, so the evidence of that loss may be cleared."""


OnQueues = EndStreams | DropTopics | RenewLogin
Effect = Admission | FileOperation | Launch | Stop | ClosePorts | Clear | PublishStatus | Catalogue | Wake | OnQueues
