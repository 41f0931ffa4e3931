"""The changes to the buffer that the core can ask for.

Those of one commit are all made, in order, before the next commit. They are idempotent, so recovery repeats those of
the last commit.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from skerry_buffer.buffer import Buffer
from skerry_buffer.layout import DataId, OutputId


@dataclass(frozen=True)
class Move:
    source: DataId
    destination: DataId


@dataclass(frozen=True)
class Copy:
    source: DataId
    destination: DataId


@dataclass(frozen=True)
class Rescue:
    """Moves data that cannot be made again to the imports, where the user decides on it."""

    source: OutputId


@dataclass(frozen=True)
class MakeFolder:
    target: DataId


@dataclass(frozen=True)
class Discard:
    target: DataId


FileOperation = Move | Copy | Rescue | MakeFolder | Discard


def apply(buffer: Buffer, operations: Iterable[FileOperation], *, durably: bool) -> None:
    for operation in operations:
        match operation:
            case Move(source, destination):
                buffer.move(source.path, destination.path, durably=durably)
            case Copy(source, destination):
                buffer.copy(source.path, destination.path)
            case Rescue(source):
                buffer.rescue(source.path, source.run.rescued_as(source.path))
            case MakeFolder(target):
                buffer.make_folder(target.path)
            case Discard(target):
                buffer.discard(target.path)
