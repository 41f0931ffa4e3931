"""A persistent flow's log: one topic for each run, of one partition.

An activity records a firing before it sends what came of it. So wherever the log is cut off, it holds a state in which
the whole flow could have been, and nobody need wait for a firing to be stored before acting on it.
"""

import itertools
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from skerry_engines.flow.channels import Stopped
from skerry_engines.flow.entries import EntryKind, Firing, content_of, encode_entry
from skerry_engines.flow.framing import Framer, entries_before
from skerry_engines.flow.spool import Spool
from skerry_queues import Broker, retry_while_unavailable
from skerry_queues.broker import ENGINE_OUTAGE_TIMEOUT
from skerry_queues.files import FileBroker

log = logging.getLogger("skerry.flow")

Shape = list[list[str]]
"""For each activity in the order of their numbers: its name, its kind, and the names of those that it reads."""


@dataclass(frozen=True)
class Address:
    """Where an attempt finds its journal."""

    broker: Broker
    prefix: str
    run: int
    attempt: int
    """Greater than that of any attempt before it in this run."""
    topic_id: str | None = None
    """What the broker called this run's topic before the first attempt."""

    @classmethod
    def in_folder(cls, folder: Path, run: int) -> "Address":
        """With no controller to number the attempts, each leaves a file."""
        attempts = folder.absolute() / ".attempts"
        attempts.mkdir(parents=True, exist_ok=True)
        attempt = len(list(attempts.glob(f"{run}-*"))) + 1
        (attempts / f"{run}-{attempt}").touch(exist_ok=False)
        return cls(FileBroker(folder.absolute()), "run-", run, attempt)

    def topic(self, run: int) -> str:
        return f"{self.prefix}{run}"

    def is_lost(self) -> bool:
        """Whether earlier attempts may have recorded something that the broker no longer has."""
        if self.attempt == 1 or self.topic_id is None:
            return False
        topic = self.topic(self.run)
        return retry_while_unavailable(lambda: self.broker.topic_ids(topic)).get(topic) != self.topic_id

    def earlier_runs(self) -> list[int]:
        topics = retry_while_unavailable(lambda: self.broker.topics(self.prefix))
        return sorted(run for topic in topics if (run := int(topic.removeprefix(self.prefix))) < self.run)


class Journal:
    """Any thread may record. One thread stores all that has gathered while it stored the batch before."""

    def __init__(self, address: Address, lag: float, fail: Callable[[BaseException], None]) -> None:
        self.address = address
        self._lag, self._fail = lag, fail
        self._token = uuid.uuid4().bytes
        self._writer = address.broker.writer(address.topic(address.run), ENGINE_OUTAGE_TIMEOUT)
        self._framer = Framer(self._token, address.attempt)
        self.before_storing: dict[object, Callable[[], None]] = {}
        """Calls that make the sinks' work durable, so that after a power cut nothing on record as done is missing."""

        self._changed = threading.Condition()
        self._firings: list[Firing] = []
        self._is_gathering = False
        self._begun = self._stored = 0
        self._due = self._batch_due = math.inf
        self._closing = self._over = False
        self._thread = threading.Thread(target=self._store, name="skerry-journal", daemon=True)

    def open(self, into: Spool) -> Shape | None:
        """Take over from this run's earlier attempts, and give what they recorded."""
        topic = self.address.topic(self.address.run)
        retry_while_unavailable(lambda: self.address.broker.create(topic, 1))
        self._drop_damaged_end(topic)
        self.write(EntryKind.OPEN, None)
        self._writer.flush()
        return self._read(topic, into) if self.address.attempt > 1 else None

    def read_run(self, run: int, into: Spool) -> Shape | None:
        topic = self.address.topic(run)
        self._drop_damaged_end(topic)
        with closing(self.address.broker.writer(topic, ENGINE_OUTAGE_TIMEOUT)) as writer:
            writer.append(0, self._framer.mark())
            writer.flush()
        return self._read(topic, into)

    def _drop_damaged_end(self, topic: str) -> None:
        if self.address.broker.truncate_at_damage(topic, 0):
            log.warning("The flow's journal is damaged, as after a power cut. The work from there on is done again.")

    def _read(self, topic: str, into: Spool) -> Shape | None:
        """Read up to this attempt's own mark: to a reader, an outage would look like the end."""
        shape, is_ready = None, False
        with closing(self.address.broker.cursor(topic, {0: 0})) as cursor:
            frames = (record.frame for _ in itertools.count() for record in cursor.read(1.0))
            for entry in entries_before(self._token, frames):
                match entry[0]:
                    case EntryKind.BEGIN:
                        shape, is_ready = content_of(entry), False
                        into.clear()
                    case EntryKind.READY:
                        is_ready = True
                    case EntryKind.FIRINGS:
                        into.put(entry)
        return shape if is_ready else None

    def write(self, kind: EntryKind, content: object) -> None:
        """For one thread at a time: the journal's own, once it has started."""
        for frame in self._framer.frames(encode_entry(kind, content)):
            self._writer.append(0, frame)

    def start(self) -> None:
        self._thread.start()

    def record(self, firing: Firing) -> None:
        # Only a batch's first firing takes the lock. A batch is closed before it is taken, so no firing is left out.
        self._firings.append(firing)
        if not self._is_gathering:
            self._begin_batch()

    def _begin_batch(self) -> None:
        with self._changed:
            if not self._is_gathering:
                self._begun += 1
                self._batch_due = time.monotonic() + self._lag
                self._due = min(self._due, self._batch_due)
                self._is_gathering = True
                self._changed.notify_all()

    def keep_pace(self) -> None:
        """Wait for all that is recorded to be stored, if any of it is overdue."""
        if time.monotonic() >= self._due:
            self.catch_up()

    def catch_up(self) -> None:
        with self._changed:
            wanted = self._begun
            self._changed.wait_for(lambda: self._stored >= wanted or self._over)
            if self._stored < wanted:
                raise Stopped

    def finish(self, timeout: float | None, *, void: bool = False) -> None:
        """Store what is left. `void` makes the next attempt start afresh."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(timeout)
        if void and not self._thread.is_alive():
            self.write(EntryKind.BEGIN, None)
            self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _store(self) -> None:
        try:
            is_last = False
            while not is_last:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_gathering or self._closing)
                    self._is_gathering, self._batch_due = False, math.inf
                    batch, number, is_last = self._firings.copy(), self._begun, self._closing
                    del self._firings[: len(batch)]
                if batch:
                    for make_durable in self.before_storing.values():
                        make_durable()
                    self.write(EntryKind.FIRINGS, batch)
                self._writer.flush()
                with self._changed:
                    self._stored, self._due = number, self._batch_due
                    self._changed.notify_all()
        except BaseException as error:
            self._fail(error)
        finally:
            with self._changed:
                self._over = True
                self._changed.notify_all()
