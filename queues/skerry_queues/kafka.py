"""Data Queues on Kafka: a topic for each queue, and a record for each frame."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

from kafka import TopicPartition, errors

from skerry_queues.broker import CONTROLLER_PATIENCE, SEGMENTS, Broker, Cursor, Writer
from skerry_queues.kafka_clients import Clients
from skerry_queues.kafka_streams import BATCH_LIMIT, KafkaCursor, KafkaWriter, open_consumer

T = TypeVar("T")

TOPIC_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "max.message.bytes": str(BATCH_LIMIT),
    "file.delete.delay.ms": "1000",
}
_ASK_MS = int(CONTROLLER_PATIENCE * 1000)


class KafkaBroker(Broker):
    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        self.clients = Clients(environ)

    def writer(self, topic: str, patience: float) -> Writer:
        return KafkaWriter(self.clients, topic, patience)

    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        return KafkaCursor(self.clients, topic, positions)

    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        places = [TopicPartition(topic, partition) for partition in partitions]
        with closing(open_consumer(self.clients, topic)) as consumer, self.clients.explained():
            starts, stops = consumer.beginning_offsets(places, _ASK_MS), consumer.end_offsets(places, _ASK_MS)
        return {place.partition: range(starts[place], stops[place]) for place in places}

    def position_at(self, topic: str, partition: int, time: float) -> int:
        place = TopicPartition(topic, partition)
        with closing(open_consumer(self.clients, topic)) as consumer, self.clients.explained():
            end = consumer.end_offsets([place], _ASK_MS)[place]  # first, or a frame could slip in before it
            found = consumer.offsets_for_times({place: int(time * 1000)}, _ASK_MS)[place]
            position: int = found.offset if found else end
            return position if position > consumer.beginning_offsets([place], _ASK_MS)[place] else 0

    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        settings = TOPIC_SETTINGS
        if retention:
            segment = min(max(retention // SEGMENTS, BATCH_LIMIT), 1024**3)  # Kafka refuses a batch larger than this
            settings = settings | {"retention.bytes": str(retention), "segment.bytes": str(segment)}
        with self.clients.admin() as admin:
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({topic: {"num_partitions": partitions, "configs": settings}})
            return _until(lambda: _partitions_if_usable(admin, topic), f"topic {topic} has no leader yet")

    def _delete(self, topics: list[str]) -> None:
        with self.clients.admin() as admin:
            for answer in admin.delete_topics(topics, raise_errors=False)["topics"]:
                error = errors.for_code(answer["error_code"])
                if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                    raise error(answer["name"])
            _until(lambda: set(topics).isdisjoint(admin.list_topics()), "deleted topics are still listed")

    def _names(self) -> list[str]:
        with self.clients.admin() as admin:
            return list(admin.list_topics())


def _partitions_if_usable(admin: Any, topic: str) -> int:
    partitions = admin.describe_topics([topic])[0]["partitions"]
    return len(partitions) if all(partition["leader_id"] >= 0 for partition in partitions) else 0


def _until(answer: Callable[[], T], complaint: str) -> T:
    """Brokers learn of a change a little after Kafka's controller has accepted it."""
    deadline = time.monotonic() + CONTROLLER_PATIENCE
    while not (value := answer()):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError(complaint)
        time.sleep(0.01)
    return value
