"""Data Queues over Kafka, or embedded in a folder. Kafka's client, NumPy and Arrow load only when they are needed."""

from collections.abc import Mapping
from pathlib import Path

from skerry_queues.broker import Broker
from skerry_queues.errors import BrokerUnavailable, MessagesLost, MissingTopic, QueueEnded, QueueError
from skerry_queues.files import FileBroker
from skerry_queues.memory import MemoryBroker
from skerry_queues.queue import Queue
from skerry_queues.retries import retry_while_unavailable
from skerry_queues.subscriber import Message
from skerry_queues.values import PAYLOAD_LIMIT

__all__ = [
    "PAYLOAD_LIMIT",
    "Broker",
    "BrokerUnavailable",
    "MemoryBroker",
    "Message",
    "MessagesLost",
    "MissingTopic",
    "Queue",
    "QueueEnded",
    "QueueError",
    "connect",
    "retry_while_unavailable",
]


def connect(environ: Mapping[str, str]) -> Broker:
    """The broker that `SKERRY_QUEUES` names. Nothing is contacted until it is used."""
    address = environ.get("SKERRY_QUEUES", "")
    if address.startswith("kafka://"):
        from skerry_queues.kafka import KafkaBroker

        return KafkaBroker(environ)
    if Path(address).is_absolute():
        return FileBroker(Path(address))
    raise ValueError(f"SKERRY_QUEUES must be kafka://HOST:PORT[,HOST:PORT] or an absolute folder, not {address!r}")
