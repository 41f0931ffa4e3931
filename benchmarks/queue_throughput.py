"""1 MB arrays through one queue on Kafka, end to end, beside bare kafka-python at its best settings.

    python -m benchmarks.queue_throughput [--tls]

It uses the Kafka that SKERRY_QUEUES names, or else starts one on loopback. Both sides use the unmodified client.
One thread publishes while another reads, with `acks=all`, one partition and a new topic. The clock runs from connecting
to the last array.
"""

import argparse
import os
import statistics
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from skerry_model.engine import QueueLink
from skerry_queues import Queue
from skerry_queues.kafka import KafkaBroker
from skerry_queues.kafka_streams import BATCH_LIMIT

TARGET = 0.9
ARRAY = np.random.default_rng(0).random(250_000, dtype=np.float32)
IN_FLIGHT = 32

# Batch size and fetch size. The fastest of these in the same run is the baseline.
BARE_SETTINGS = [(batch << 20, fetch << 20) for batch in (1, 4) for fetch in (2, 8)]

Ends = tuple[Callable[[], None], Callable[[], int]]
"""One function that publishes, and one that reads and says how many bytes it got."""


def skerry(broker: KafkaBroker, topic: str, count: int) -> Ends:
    link = QueueLink(topic=topic, partitions=1, streams=1, publishes=True, subscribes=True)
    queue = Queue(broker, "arrays", link, sender="source", stream="source", attempt=1)

    def publish() -> None:
        for _ in range(count):
            queue.put(ARRAY)
        queue.close()

    return publish, lambda: sum(message.value.nbytes for message in queue)


def bare(batch: int, fetch: int, broker: KafkaBroker, topic: str, count: int) -> Ends:
    topic = broker.clients.prefix + topic
    login = broker.clients.settings | {"metrics_enabled": False}
    settings = {"batch_size": batch, "linger_ms": 5, "enable_idempotence": False}

    def publish() -> None:
        with closing(KafkaProducer(**login, **settings, acks="all", max_request_size=BATCH_LIMIT)) as producer:
            receipts: deque[Any] = deque()
            for _ in range(count):
                receipts.append(producer.send(topic, ARRAY.view(np.uint8).data, partition=0))
                if len(receipts) > IN_FLIGHT:
                    receipts.popleft().get()

    def read() -> int:
        with closing(KafkaConsumer(**login, max_partition_fetch_bytes=fetch)) as consumer:
            consumer.assign([TopicPartition(topic, 0)])
            consumer.seek(TopicPartition(topic, 0), 0)
            return sum(np.frombuffer(next(consumer).value, np.float32).nbytes for _ in range(count))

    return publish, read


def megabytes_per_second(broker: KafkaBroker, side: Callable[[KafkaBroker, str, int], Ends], count: int) -> float:
    topic = f"benchmark-{uuid.uuid4().hex}"
    broker.create(topic, 1)
    try:
        publish, read = side(broker, topic, count)
        with ThreadPoolExecutor(1) as pool:
            start = time.perf_counter()
            publishing = pool.submit(publish)
            received = read()
            seconds = time.perf_counter() - start
            publishing.result()
    finally:
        broker.close()
        broker.delete(topic)
    if received != count * ARRAY.nbytes:
        raise RuntimeError(f"{received} bytes arrived, of {count * ARRAY.nbytes}")
    return received / 1e6 / seconds


@contextmanager
def kafka(tls: bool = False) -> Iterator[KafkaBroker]:
    if os.environ.get("SKERRY_QUEUES", "").startswith("kafka://"):
        yield KafkaBroker(os.environ)
        return
    from tests.services.kafka import KafkaServer

    with tempfile.TemporaryDirectory() as folder, KafkaServer(Path(folder)) as server:
        yield KafkaBroker(server.tls_environment if tls else server.environment)


def measure(count: int, rounds: int, tls: bool) -> dict[str, float]:
    """Each side's median MB/s. The sides alternate, so that the machine's load affects all of them."""
    sides: dict[str, Callable[[KafkaBroker, str, int], Ends]] = {"Skerry": skerry}
    for batch, fetch in BARE_SETTINGS:
        sides[f"kafka-python, batch {batch >> 20} MiB, fetch {fetch >> 20} MiB"] = partial(bare, batch, fetch)
    with kafka(tls) as broker:
        megabytes_per_second(broker, skerry, count)  # warms up the broker's compiler
        runs = [
            {name: megabytes_per_second(broker, side, count) for name, side in sides.items()} for _ in range(rounds)
        ]
    return {name: statistics.median(run[name] for run in runs) for name in sides}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=400, help="arrays in each run")
    parser.add_argument("--rounds", type=int, default=7, help="runs of each side")
    parser.add_argument("--tls", action="store_true", help="encrypt the connections to the broker that it starts")
    speeds = measure(**vars(parser.parse_args()))
    for name, speed in speeds.items():
        print(f"{name:42}{speed:6.0f} MB/s")
    ratio = speeds.pop("Skerry") / max(speeds.values())
    print(f"Skerry reaches {ratio:.2f} of the best; the target is {TARGET}.")


if __name__ == "__main__":
    main()
