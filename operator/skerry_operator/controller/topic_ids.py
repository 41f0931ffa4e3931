"""Records Kafka's IDs for topics in the buffer, so that an empty topic cannot pass for a lost one of the same name."""

import time

from skerry_buffer import Buffer
from skerry_buffer.records import GlobalTopicFiles, RecordFiles
from skerry_model.engine import GLOBAL_TOPICS, QueueLink
from skerry_model.record import Stored
from skerry_queues import Broker, BrokerUnavailable


class GlobalTopic(Stored):
    id: str
    missing_since: float | None = None
    lost_at: float | None = None
    """No message is left from before this time, when an earlier topic of this name was found to be gone."""


class TopicIds:
    """Its calls block. A broker that gives no IDs keeps its topics beside the buffer, and nothing is recorded."""

    def __init__(self, buffer: Buffer, broker: Broker) -> None:
        self._files, self._broker = GlobalTopicFiles(buffer), broker
        self.first_journal_id = RecordFiles(buffer).first_journal_id

    def create_journal(self, topic: str) -> str:
        """Makes the topic if it is missing, and gives its ID."""
        self._broker.create(topic, 1)
        if (found := self._broker.topic_ids(topic).get(topic)) is None:
            raise BrokerUnavailable(f"topic {topic} is not listed yet")
        return found

    def create_global(self, link: QueueLink) -> None:
        self._broker.create(link.topic, link.partitions, link.retention)
        self.refresh()

    def delete_global(self, topic: str) -> None:
        """Messages that a user has deleted do not count as lost."""
        with self._files.locked():
            self._broker.delete_one(topic)
            self._files.delete(topic)

    def refresh(self) -> None:
        """Brings the record of every global queue up to date."""
        with self._files.locked():
            found = self._broker.topic_ids(GLOBAL_TOPICS)
            for topic in found.keys() | self._files.topics(GLOBAL_TOPICS):
                known = self._read(topic)
                if (now := _updated(known, found.get(topic))) != known:
                    self._files.write(topic, now.model_dump_json().encode())

    def has_lost_messages(self, link: QueueLink) -> bool:
        """Whether, at the last refresh, the global queue had lost any of those that this link reads."""
        known = self._read(link.topic)
        return known is not None and (known.missing_since or known.lost_at or 0) > (link.since or 0)

    def _read(self, topic: str) -> GlobalTopic | None:
        try:
            return GlobalTopic.model_validate_json(self._files.read(topic))
        except FileNotFoundError:
            return None


def _updated(known: GlobalTopic | None, found: str | None) -> GlobalTopic:
    if known is None:
        assert found
        return GlobalTopic(id=found)
    if found == known.id:
        return GlobalTopic(id=found, lost_at=known.lost_at)
    gone_at = known.missing_since or time.time()
    return GlobalTopic(id=found, lost_at=gone_at) if found else known.model_copy(update={"missing_since": gone_at})
