"""Data Queues on Kafka: a topic for each queue, and a record for each frame."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from kafka import TopicPartition, errors

from skerry_queues.broker import CONTROLLER_OUTAGE_TIMEOUT, SEGMENTS, Broker, Cursor, Writer
from skerry_queues.kafka_clients import Clients, poll_until
from skerry_queues.kafka_streams import BATCH_LIMIT, KafkaCursor, KafkaWriter, open_consumer

TOPIC_SETTINGS = {
    "cleanup.policy": "delete",
    # Whatever the brokers' defaults: engines have no codecs, and a replica that lags must never lead.
    "compression.type": "producer",
    "unclean.leader.election.enable": "false",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "max.message.bytes": str(BATCH_LIMIT),
    "file.delete.delay.ms": "1000",
}
_TIMEOUT_MS = int(CONTROLLER_OUTAGE_TIMEOUT * 1000)


class KafkaBroker(Broker):
    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        self.clients = Clients(environ)

    def writer(self, topic: str, timeout: float) -> Writer:
        return KafkaWriter(self.clients, self.clients.prefix + topic, timeout)

    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        return KafkaCursor(self.clients, self.clients.prefix + topic, positions)

    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        topic = self.clients.prefix + topic
        topic_partitions = [TopicPartition(topic, partition) for partition in partitions]
        with closing(open_consumer(self.clients, topic)) as consumer, self.clients.translating_errors():
            starts, stops = (
                consumer.beginning_offsets(topic_partitions, _TIMEOUT_MS),
                consumer.end_offsets(topic_partitions, _TIMEOUT_MS),
            )
        return {
            topic_partition.partition: range(starts[topic_partition], stops[topic_partition])
            for topic_partition in topic_partitions
        }

    def position_at(self, topic: str, partition: int, time: float) -> int:
        topic = self.clients.prefix + topic
        topic_partition = TopicPartition(topic, partition)
        with closing(open_consumer(self.clients, topic)) as consumer, self.clients.translating_errors():
            end = consumer.end_offsets([topic_partition], _TIMEOUT_MS)[
                topic_partition
            ]  # first, or a frame could slip in before it
            found = consumer.offsets_for_times({topic_partition: int(time * 1000)}, _TIMEOUT_MS)[topic_partition]
            position: int = found.offset if found else end
            return (
                position
                if position > consumer.beginning_offsets([topic_partition], _TIMEOUT_MS)[topic_partition]
                else 0
            )

    def topic_ids(self, prefix: str) -> dict[str, str]:
        with self.clients.admin() as admin:
            found = {each["name"]: str(each["topic_id"]) for each in admin.describe_topics()}
        ours = self.clients.prefix
        return {name.removeprefix(ours): each for name, each in found.items() if name.startswith(ours + prefix)}

    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        settings = TOPIC_SETTINGS
        if retention:
            segment = min(max(retention // SEGMENTS, BATCH_LIMIT), 1024**3)  # Kafka refuses a batch larger than this
            settings = settings | {"retention.bytes": str(retention), "segment.bytes": str(segment)}
        topic = self.clients.prefix + topic
        with self.clients.admin() as admin:
            try:
                admin.create_topics({topic: {"num_partitions": partitions, "configs": settings}})
            except errors.TopicAlreadyExistsError:
                pass
            except errors.InvalidReplicationFactorError as error:
                raise errors.NotEnoughReplicasError(f"too few brokers have joined to hold {topic}") from error
            return poll_until(lambda: self._partitions_if_usable(admin, topic), f"topic {topic} has no leader yet")

    def _delete(self, topics: list[str]) -> None:
        if not topics:
            return
        topics = [self.clients.prefix + topic for topic in topics]
        with self.clients.admin() as admin:
            for answer in admin.delete_topics(topics, raise_errors=False)["topics"]:
                error = errors.for_code(answer["error_code"])
                if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                    raise error(answer["name"])
            poll_until(lambda: self._are_gone(admin, topics), "deleted topics are still listed")

    def _names(self) -> list[str]:
        prefix = self.clients.prefix
        with self.clients.admin() as admin:
            return [name.removeprefix(prefix) for name in admin.list_topics() if name.startswith(prefix)]

    def _partitions_if_usable(self, admin: Any, topic: str) -> int:
        """0 until every broker knows the topic, since an engine fails if any one says that it is missing."""
        views = [view[topic]["partitions"] for view in self.clients.describe_on_each_broker(admin, [topic])]
        have_leaders = all(partition["leader_id"] >= 0 for partitions in views for partition in partitions)
        return min(map(len, views), default=0) if have_leaders else 0

    def _are_gone(self, admin: Any, topics: list[str]) -> bool:
        views = self.clients.describe_on_each_broker(admin, topics)
        return not any(topic["partitions"] for view in views for topic in view.values())
