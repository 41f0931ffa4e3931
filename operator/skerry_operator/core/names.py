"""Names of folders, pods and topics. Each carries a hash of the block's UID, so no two blocks or runs collide."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property

from skerry_buffer.buffer import IMPORTS, RESCUED
from skerry_model.events import Submission


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def instance_id(stage: str, place: tuple[int, ...]) -> str:
    return ".".join([stage, *map(str, place)])


def file_name(name: str) -> str:
    """A name short enough for a file, and distinct even where the file system ignores case."""
    return name if len(name) <= 120 and name == name.lower() else f"{name[:100]}~{digest(name, 8)}"


def _label(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-")


@dataclass(frozen=True)
class RunNames:
    block: str
    uid: str
    run: int

    @classmethod
    def of(cls, submission: Submission) -> "RunNames":
        return cls(submission.name, submission.uid, submission.run)

    @cached_property
    def block_id(self) -> str:
        return digest(self.uid, 10)

    @property
    def block_folder(self) -> str:
        return f"blocks/{self.block[:100]}-{self.block_id}"

    @cached_property
    def folder(self) -> str:
        return f"{self.block_folder}/{self.run}"

    @property
    def topics(self) -> str:
        """The start of the name of every topic of the block."""
        return f"skerry-{self.block_id}-"

    @property
    def queue_topics(self) -> str:
        """Of those, the ones that go when a run ends."""
        return f"{self.topics}q"

    def journal(self, instance: str) -> str:
        return f"{self.topics}flow-{digest(instance, 10)}-"

    def kept(self, instance: str, output: str) -> str:
        """Where a `keep` output waits for the next attempt, in this run or a later one."""
        return f"{self.block_folder}/keep/{file_name(instance)}/{output}"

    @property
    def rescued(self) -> str:
        """Where `keep` data goes that no run needs any more."""
        return f"{IMPORTS}/{RESCUED}/{self.block_folder.rpartition('/')[2]}"

    def rescued_as(self, published: str) -> str:
        """The place there for an output of any run of the block, or for one instance's part of it."""
        run, _, *parts = published.removeprefix(f"{self.block_folder}/").split("/")
        return f"{self.rescued}/run-{run}/{'.'.join(parts)}"

    def seal(self, instance: str, attempt: int) -> str:
        return f"{self.folder}/seals/{file_name(instance)}@{attempt}"

    def service(self, instance: str) -> str:
        return f"skerry-{digest([self.uid, instance])}"

    def queue_group_topics(self, queue_group: int, home: str) -> str:
        return f"{self.queue_topics}{digest([self.run, queue_group, home], 8)}-"

    def engine(self, instance: str, attempt: int, hook: str | None) -> str:
        unique = digest([self.uid, self.run, instance, attempt, hook], 10)
        return f"{_label(self.block, 16)}-{_label(instance, 20)}-{unique}"

    def island(self, instance: str, attempt: int) -> str:
        return f"{self.folder}/islands/{file_name(instance)}@{attempt}"

    def logs(self, instance: str, attempt: int, hook: str | None = None) -> str:
        """The start of the path of each of the attempt's logs."""
        return f"{self.folder}/logs/{file_name(instance)}@{attempt}{f'-{hook}' if hook else ''}"
