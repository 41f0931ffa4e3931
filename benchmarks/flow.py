"""A source, a filter and a sink: as a flow beside threads and queues, and persisted to Kafka beside bare kafka-python.

    python -m benchmarks.flow

It uses the Kafka that SKERRY_QUEUES names, or else starts one on loopback. Both Kafka clocks run from creating a topic
to the last acknowledgement, with `acks=all`. Each floor is the best of several settings. CPU time is this process's.
"""

import argparse
import queue
import statistics
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Thread

from kafka import KafkaProducer

from benchmarks.queue_throughput import kafka
from skerry.flow import source
from skerry_engines.flow.activity import Setting
from skerry_engines.flow.flows import BUFFER
from skerry_engines.flow.journal import Address
from skerry_queues.kafka import KafkaBroker

CONNECTING = "persisted flow, with no message"

Sink = Callable[[int], None]
Contender = Callable[[int, Sink], object]


def is_even(number: int) -> bool:
    return number % 2 == 0


def unpersisted(count: int, sink: Sink) -> None:
    source(range(count)).filter(is_even).sink(sink).run()


def persisted(broker: KafkaBroker, prefix: str, count: int, sink: Sink) -> None:
    address = Address(broker, f"{prefix}{uuid.uuid4().hex}-", run=1, attempt=1)
    source(range(count)).filter(is_even).sink(sink).persistent().run_in(Setting(address))


def threads(size: int, count: int, sink: Sink) -> None:
    numbers, evens = queue.Queue[int | None](size), queue.Queue[int | None](size)

    def produce() -> None:
        for number in range(count):
            numbers.put(number)
        numbers.put(None)

    def select() -> None:
        while (number := numbers.get()) is not None:
            if is_even(number):
                evens.put(number)
        evens.put(None)

    for target in produce, select:
        Thread(target=target).start()
    while (number := evens.get()) is not None:
        sink(number)


def bare_kafka(broker: KafkaBroker, prefix: str, batch: int, count: int, sink: Sink) -> None:
    """Only writes, and only one record for each message. The flow records the filter's firings too."""
    broker.create(topic := f"{prefix}{uuid.uuid4().hex}", 1)
    settings = {"acks": "all", "batch_size": batch, "linger_ms": 5, "enable_idempotence": False}
    with closing(KafkaProducer(**broker.clients.settings, **settings, metrics_enabled=False)) as producer:
        for number in range(count):
            receipt = producer.send(topic, b"%d" % number, partition=0)
            if is_even(number):
                sink(number)
        producer.flush()
        receipt.get()


def timed(contender: Contender, count: int) -> tuple[float, float]:
    got: list[int] = []
    wall, cpu = time.perf_counter(), time.process_time()
    contender(count, got.append)
    times = time.perf_counter() - wall, time.process_time() - cpu
    assert got == list(range(0, count, 2))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with kafka() as broker:
        prefix = f"skerry-benchmark-{uuid.uuid4().hex[:8]}-"
        contenders: dict[str, Contender] = {
            "flow": unpersisted,
            f"threads, queues of {BUFFER}": partial(threads, BUFFER),
            "threads, unbounded queues": partial(threads, 0),
            "persisted flow": partial(persisted, broker, prefix),
            CONNECTING: partial(persisted, broker, prefix),
            "kafka-python, batches of 16 KiB": partial(bare_kafka, broker, prefix, 16 << 10),
            "kafka-python, batches of 1 MiB": partial(bare_kafka, broker, prefix, 1 << 20),
        }
        try:
            timed(contenders["persisted flow"], options.messages)  # a broker that has just started is slow
            rounds = [
                [timed(each, 0 if name == CONNECTING else options.messages) for name, each in contenders.items()]
                for _ in range(options.rounds)
            ]
        finally:
            broker.delete(prefix)

    for clock, title in enumerate(["wall", "CPU"]):
        seconds = {name: statistics.median(each[n][clock] for each in rounds) for n, name in enumerate(contenders)}
        print(f"\n{title} time for {options.messages:,} messages, the median of {options.rounds}")
        for name, value in seconds.items():
            print(f"  {name:34}{value * 1000:8.0f} ms")
        flow, kept, empty = seconds["flow"], seconds["persisted flow"], seconds[CONNECTING]
        floors = [min(s for name, s in seconds.items() if name.startswith(start)) for start in ("threads", "kafka")]
        print(f"  flow / threads: {flow / floors[0]:.2f} (target: at most 1)")
        print(f"  persisted / kafka-python: {kept / floors[1]:.2f} (target: at most 1)")
        print(f"  persisted / unpersisted: {kept / flow:.2f} (aim: 1.5), or {(kept - empty) / flow:.2f} once connected")


if __name__ == "__main__":
    main()
