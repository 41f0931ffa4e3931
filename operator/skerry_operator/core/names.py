"""Names of pods and topics. Each carries a hash of the block's UID, so no two blocks or runs collide."""

import re

from skerry_buffer.layout import RunId
from skerry_model.digests import digest


def instance_id(stage: str, place: tuple[int, ...]) -> str:
    return ".".join([stage, *map(str, place)])


def _label(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-")


class RunNames(RunId):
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

    def service(self, instance: str) -> str:
        return f"skerry-{digest([self.uid, instance])}"

    def queue_group_topics(self, queue_group: int, home: str) -> str:
        return f"{self.queue_topics}{digest([self.run, queue_group, home], 8)}-"

    def engine(self, instance: str, attempt: int, hook: str | None) -> str:
        unique = digest([self.uid, self.run, instance, attempt, hook], 10)
        return f"{_label(self.block, 16)}-{_label(instance, 20)}-{unique}"
