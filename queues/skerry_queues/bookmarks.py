"""A subscriber's checkpoints, stored in a small topic of its own so that its next attempt can resume from them."""

import hashlib
import json
import logging
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict

from skerry_queues.assembly import Checkpoint
from skerry_queues.broker import ENGINE_OUTAGE_TIMEOUT, Broker
from skerry_queues.errors import BrokerUnavailable, QueueError
from skerry_queues.frames import MAGIC

log = logging.getLogger(__name__)

FORMAT = 1
RETENTION = 1024 * 1024
INTERVAL = 0.05
"""The shortest time between two bookmarks."""
RELEASE_SECONDS = 10.0
_LONGEST_OUTAGE_PAUSE = 1.0

Checkpoints = dict[int, Checkpoint]


class Bookmarks:
    """Written from a thread, so that reading never waits for it."""

    def __init__(self, broker: Broker, prefix: str, reader: str, *, first: bool) -> None:
        """`first` says that no earlier attempt can have stored a bookmark."""
        self._broker, self._first = broker, first
        self._topic = f"{prefix}.{hashlib.sha256(reader.encode()).hexdigest()[:16]}"
        self._writer = broker.writer(self._topic, ENGINE_OUTAGE_TIMEOUT)
        self._moved = threading.Event()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None

    def last(self) -> Checkpoints | None:
        if self._first:
            return None
        self._broker.create(self._topic, 1, RETENTION)
        self._broker.truncate_at_damage(self._topic, 0)
        if not (span := self._broker.spans(self._topic, [0])[0]):
            return None
        with closing(self._broker.cursor(self._topic, {0: span.start})) as cursor:
            newest = [records[-1] for records in cursor.backlog() if records]
        if not newest or newest[-1].stop < span.stop:
            raise BrokerUnavailable(f"topic {self._topic} could not be read to its end")
        # A frame in the wire format can only be a placeholder for damaged data here.
        if not (intact := [record.frame for record in newest if not record.frame.startswith(MAGIC)]):
            return None
        stored = json.loads(zlib.decompress(intact[-1]))
        if stored["format"] != FORMAT:
            raise QueueError(f"a bookmark is in format {stored['format']}, and this Skerry reads format {FORMAT}")
        return {int(partition): Checkpoint(**checkpoint) for partition, checkpoint in stored["places"].items()}

    def follow(self, checkpoints: Callable[[], Checkpoints]) -> None:
        self._thread = threading.Thread(target=self._run, args=(checkpoints,), name="skerry-bookmarks", daemon=True)
        self._thread.start()

    def moved(self) -> None:
        if self._failure:
            raise QueueError(f"this subscriber's position cannot be kept: {self._failure}") from self._failure
        if not self._moved.is_set():
            self._moved.set()

    def close(self) -> None:
        self._closing.set()
        self._moved.set()
        if self._thread:
            self._thread.join(RELEASE_SECONDS)
        self._writer.close()

    def _run(self, checkpoints: Callable[[], Checkpoints]) -> None:
        saved, exists, is_last = None, not self._first, False
        while not is_last:
            self._moved.wait()
            self._moved.clear()
            is_last = self._closing.is_set()
            try:
                if not exists:
                    self._broker.create(self._topic, 1, RETENTION)
                    exists = True
                if (latest := checkpoints()) != saved:
                    stored = {"format": FORMAT, "places": {number: asdict(each) for number, each in latest.items()}}
                    self._writer.append(0, zlib.compress(json.dumps(stored).encode(), 1))
                    self._writer.drain()
                    saved = latest
            except BrokerUnavailable as outage:
                log.warning("Waiting: %s", outage)
                self._moved.set()
                time.sleep(0 if is_last else _LONGEST_OUTAGE_PAUSE)
            except (QueueError, OSError) as error:
                self._failure = error
                return
            self._closing.wait(INTERVAL)
