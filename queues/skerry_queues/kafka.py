"""Data Queues on Kafka: a topic for each queue, and a record for each frame."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from kafka import errors

from skerry_queues.broker import CONTROLLER_PATIENCE, Broker, Reader, Writer
from skerry_queues.kafka_clients import Clients
from skerry_queues.kafka_streams import BATCH_LIMIT, KafkaReader, KafkaWriter

T = TypeVar("T")

TOPIC_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "max.message.bytes": str(BATCH_LIMIT),
}


class KafkaBroker(Broker):
    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        self.clients = Clients(environ)

    def writer(self, topic: str, patience: float) -> Writer:
        return KafkaWriter(self.clients, topic, patience)

    def reader(self, topic: str, partitions: Sequence[int]) -> Reader:
        return KafkaReader(self.clients, topic, partitions)

    def _create(self, topic: str, partitions: int) -> int:
        with self.clients.admin() as admin:
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({topic: {"num_partitions": partitions, "configs": TOPIC_SETTINGS}})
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
