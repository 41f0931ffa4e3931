"""Typed IDs for what the buffer holds, and the path of each, relative to the buffer's root."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from skerry_buffer.buffer import IMPORTS, PRODUCTS, RESCUED
from skerry_model.digests import digest
from skerry_model.engine import LOST_SUFFIX
from skerry_model.events import Submission
from skerry_model.product import DATA_FOLDER

BLOCKS = "blocks"
CATALOGUE = "catalogue"
"""Entries that are too large for the database, and a mark for each product that was found damaged."""


def file_name(name: str) -> str:
    """A name short enough for a file, and distinct even where the file system ignores case."""
    return name if len(name) <= 120 and name == name.lower() else f"{name[:100]}~{digest(name, 8)}"


@dataclass(frozen=True)
class RunId:
    block: str
    uid: str
    run: int

    @classmethod
    def of(cls, submission: Submission) -> Self:
        return cls(submission.name, submission.uid, submission.run)

    @cached_property
    def block_id(self) -> str:
        return digest(self.uid, 10)

    @property
    def block_folder(self) -> str:
        return f"{BLOCKS}/{self.block[:100]}-{self.block_id}"

    @cached_property
    def folder(self) -> str:
        return f"{self.block_folder}/{self.run}"

    @property
    def rescued(self) -> str:
        """Where `keep` data goes that no run needs any more."""
        return f"{IMPORTS}/{RESCUED}/{self.block_folder.rpartition('/')[2]}"

    @property
    def outputs(self) -> str:
        return f"{self.folder}/data"

    @property
    def workers(self) -> str:
        """Holds the folder of each pool worker."""
        return f"{self.folder}/islands/~pools"

    def delivered(self, product: str) -> str:
        """Where a product's record waits between its engine's end and its entry in the catalogue."""
        return f"{self.folder}/delivered/{file_name(product)}.json"

    def rescued_as(self, published: str) -> str:
        """The place there for an output of any run of the block, or for one instance's part of it."""
        run, _, *parts = published.removeprefix(f"{self.block_folder}/").split("/")
        return f"{self.rescued}/run-{run}/{'.'.join(parts)}"


@dataclass(frozen=True)
class IslandId:
    """An attempt's island, or with `output`, that output while it is being written."""

    run: RunId
    instance: str
    attempt: int
    output: str | None = None

    @property
    def name(self) -> str:
        return f"{file_name(self.instance)}@{self.attempt}"

    @property
    def path(self) -> str:
        return f"{self.run.folder}/islands/{self.name}{f'/out/{self.output}' if self.output else ''}"

    @property
    def seal(self) -> str:
        return f"{self.run.folder}/seals/{self.name}"

    def logs(self, hook: str | None) -> "LogId":
        return LogId(self.run, f"{self.name}-{hook}" if hook else self.name)


@dataclass(frozen=True)
class LogId:
    """The logs of one launch or pool worker. Each member has a file."""

    run: RunId
    name: str

    def path(self, member: str) -> str:
        return f"{self.run.folder}/logs/{self.name}.{member}.log"


@dataclass(frozen=True)
class OutputId:
    """A published output. Fewer indices name a gather of all the instances below, which is thus one mount."""

    run: RunId
    stage: str
    output: str
    indices: tuple[int, ...] = ()
    loop_depth: int | None = None
    """Set for a loop's iteration. Iterations are stored apart, until the loop's end publishes the last."""

    @property
    def path(self) -> str:
        name = file_name(f"{self.stage}.{self.output}") + ("" if self.loop_depth is None else f"@{self.loop_depth}")
        return "/".join([self.run.outputs, name, *map(str, self.indices)])


@dataclass(frozen=True)
class KeptId:
    """A `keep` output that waits for the next attempt, in this run or a later one."""

    run: RunId
    instance: str
    output: str
    lost: bool = False
    """Its attempt was lost and may still write to it, so it must be copied before it is used."""

    @property
    def path(self) -> str:
        return f"{self.run.block_folder}/keep/{file_name(self.instance)}/{self.output}{LOST_SUFFIX * self.lost}"


@dataclass(frozen=True)
class ProductId:
    delivery: str
    """The run's `Submission.products`."""
    name: str

    @property
    def path(self) -> str:
        """A URL, unless `is_in_buffer`."""
        return f"{self.delivery}/{file_name(self.name)}"

    @property
    def location(self) -> str:
        return f"{self.path}/{DATA_FOLDER}"

    @property
    def is_in_buffer(self) -> bool:
        return "://" not in self.delivery


@dataclass(frozen=True)
class StoredId:
    """Data that a stored record names. The core passes it on without looking inside."""

    path: str

    @classmethod
    def of_product(cls, location: str) -> Self:
        """From the absolute location that a block's status shows."""
        return cls(location[location.index(f"/{PRODUCTS}/") + 1 :])


DataId = IslandId | OutputId | KeptId | ProductId | StoredId
