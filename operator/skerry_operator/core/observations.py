"""What the shell reports to the core. Any of these may come twice, or too late to matter."""

from dataclasses import dataclass

from skerry_model.events import Exit
from skerry_model.status import Phase


@dataclass(frozen=True)
class TimerFired:
    instance: str


@dataclass(frozen=True)
class Admitted:
    ticket: str
    machines: dict[str, list[str]]
    """For each task of the request, where each of its pods goes."""


@dataclass(frozen=True)
class Refused:
    """What was asked for can never fit."""

    ticket: str
    message: str


@dataclass(frozen=True)
class Preempted:
    instance: str
    message: str


@dataclass(frozen=True)
class EngineStarted:
    instance: str
    engine: str


@dataclass(frozen=True)
class EngineReady:
    instance: str
    engine: str
    addresses: dict[str, str]


@dataclass(frozen=True)
class EngineExited:
    instance: str
    engine: str
    exit: Exit


@dataclass(frozen=True)
class DependencyEnded:
    block: str
    phase: Phase
    products: dict[str, str]
    message: str = ""


@dataclass(frozen=True)
class OutputDamaged:
    """An output differs from its seal. No supervision rule applies, since others may have read it."""

    message: str


@dataclass(frozen=True)
class QueuesLost:
    """Kafka no longer has what the block's engines were given."""

    topics: frozenset[str] = frozenset()
    """Those whose messages are gone."""
    login: bool = False
    """The address or the login that the engines hold no longer works."""
    journals: bool = False


@dataclass(frozen=True)
class Cancel:
    message: str = "it was cancelled"


@dataclass(frozen=True)
class Finish:
    pass


FromEngine = EngineStarted | EngineReady | EngineExited
Damage = OutputDamaged | QueuesLost
Observation = TimerFired | Admitted | Refused | Preempted | FromEngine | DependencyEnded | Damage | Cancel | Finish
