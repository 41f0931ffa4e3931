"""Appending frames to a Kafka topic, and reading them back."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from skerry_queues.broker import Record
from skerry_queues.errors import BrokerUnavailable, QueueError
from skerry_queues.kafka_clients import CONNECT_SECONDS, Clients
from skerry_queues.retries import RETRY_SECONDS, retry_while_unavailable

log = logging.getLogger(__name__)

BATCH_LIMIT = 8 * 1024 * 1024
UNACKNOWLEDGED_LIMIT = 32 * 1024 * 1024
"""kafka-python queues without bound, so the bound is kept here."""
RECORD_OVERHEAD = 1024
"""Roughly the memory that kafka-python spends on a record beside its bytes."""

RELEASE_SECONDS = 2.0
"""How long a writer that is closed without a flush still tries to deliver."""

PRODUCER_SETTINGS = {
    "acks": "all",
    # One request at a time keeps frames in order, and readers drop repeats. Kafka's own idempotence would add
    # nothing but state that a broker can forget.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
    # A batch is whatever accumulates while the one before is in flight, so no frame waits for a batch to fill.
    "linger_ms": 0,
    "batch_size": BATCH_LIMIT // 2,
    "max_request_size": BATCH_LIMIT,
    "max_block_ms": int(CONNECT_SECONDS * 1000),
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
}

CONSUMER_SETTINGS = {
    "enable_auto_commit": False,
    # If a position is gone, reading from the oldest that is kept lets the sequences show what is missing.
    "auto_offset_reset": "earliest",
    "max_partition_fetch_bytes": BATCH_LIMIT,
    "fetch_max_bytes": BATCH_LIMIT,
    "max_poll_records": 5000,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
}


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """Only `close` calls this, and would stay open if it timed out. `close` itself waits for delivery next."""


class KafkaWriter:
    def __init__(self, clients: Clients, topic: str, timeout: float) -> None:
        self._clients, self._topic, self._outage_timeout = clients, topic, timeout
        self._producer: Any = None
        self._unacknowledged: deque[tuple[Any, int]] = deque()
        self._size = 0
        self._closed = threading.Event()

    def append(self, partition: int, frame: bytes) -> None:
        size = len(frame) + RECORD_OVERHEAD
        self._await_acknowledgements(UNACKNOWLEDGED_LIMIT - size)
        self._unacknowledged.append((self._send(partition, frame), size))
        self._size += size

    def flush(self) -> None:
        self._await_acknowledgements(0)

    drain = flush

    def close(self) -> None:
        self._closed.set()
        if self._producer:
            self._producer.close(RELEASE_SECONDS)

    def _send(self, partition: int, frame: bytes) -> Any:
        def send() -> Any:
            self._check_open()
            if self._producer is None:
                self._connect()
            with self._clients.translating_errors():
                return self._producer.send(self._topic, frame, partition=partition)

        return retry_while_unavailable(send, self._outage_timeout - CONNECT_SECONDS, self._closed.wait)

    def _connect(self) -> None:
        self._clients.require(self._topic)
        timeout_ms = int(self._outage_timeout * 1000)
        timeouts = {"delivery_timeout_ms": timeout_ms, "request_timeout_ms": min(timeout_ms, 30_000)}
        self._producer = self._clients.open(_Producer, **PRODUCER_SETTINGS, **timeouts)
        if self._closed.is_set():
            self.close()
            self._check_open()

    def _await_acknowledgements(self, allowed: int) -> None:
        """Wait until no more than this is unacknowledged, and raise if any frame was not stored."""
        while self._unacknowledged and (self._size > allowed or self._unacknowledged[0][0].is_done):
            future, size = self._unacknowledged[0]
            while not future.is_done:
                self._check_open()
                with suppress(errors.KafkaError):
                    future.get(RETRY_SECONDS)
            if future.failed():
                with self._clients.translating_errors():
                    raise future.exception
            self._unacknowledged.popleft()
            self._size -= size

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise QueueError(f"the connection to topic {self._topic!r} has been released")


def open_consumer(clients: Clients, topic: str) -> Any:
    clients.require(topic)
    return clients.open(KafkaConsumer, **CONSUMER_SETTINGS)


class KafkaCursor:
    def __init__(self, clients: Clients, topic: str, positions: Mapping[int, int]) -> None:
        self._clients, self._topic = clients, topic
        self._positions = {TopicPartition(topic, partition): position for partition, position in positions.items()}
        self._fetcher: Any = None
        # An offset request on the fetcher's connection would wait behind a fetch that the broker is holding open.
        self._offset_client: Any = None

    def read(self, timeout: float) -> list[Record]:
        try:
            if self._fetcher is None:
                self._fetcher = open_consumer(self._clients, self._topic)
                self._fetcher.assign(list(self._positions))
                for topic_partition, position in self._positions.items():
                    self._fetcher.seek(topic_partition, position)
            with self._clients.translating_errors():
                batches = self._fetcher.poll(timeout * 1000)
        except BrokerUnavailable as outage:
            log.warning("Waiting: %s", outage)
            time.sleep(min(timeout, RETRY_SECONDS))
            return []
        self._positions |= {topic_partition: records[-1].offset + 1 for topic_partition, records in batches.items()}
        return [
            Record(topic_partition.partition, record.offset, record.offset + 1, record.value or b"")
            for topic_partition, records in batches.items()
            for record in records
        ]

    def backlog(self) -> Iterator[list[Record]]:
        try:
            self._offset_client = self._offset_client or open_consumer(self._clients, self._topic)
            with self._clients.translating_errors():
                ends = self._offset_client.end_offsets(list(self._positions), CONNECT_SECONDS * 1000)
        except BrokerUnavailable as outage:
            log.warning("Nothing newer can be read: %s", outage)
            return
        # No data for this long, although frames are known to be there, means an outage.
        while any(self._positions[topic_partition] < end for topic_partition, end in ends.items()):
            if not (records := self.read(CONNECT_SECONDS)):
                return
            yield records

    def close(self) -> None:
        for consumer in self._fetcher, self._offset_client:
            if consumer:
                consumer.close()
