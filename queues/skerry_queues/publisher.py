"""The sending half of the protocol: choose a partition, number the message, and cut it into chunks."""

import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from skerry_queues import frames, values
from skerry_queues.broker import Writer
from skerry_queues.counts import Counts
from skerry_queues.errors import QueueError
from skerry_queues.frames import Header, Kind


class Publisher:
    """One attempt's stream into one topic."""

    def __init__(
        self, writer: Writer, name: str, partitions: int, counts: Counts, *, sender: str, stream: str, attempt: int
    ) -> None:
        self._writer = writer
        self._counts = counts
        self._name = name
        self._sender, self._stream, self._attempt = sender, stream, attempt
        self._sent = [0] * partitions
        # Streams start at different partitions, so that many short ones do not all fall on one reader.
        self._round_robin = _stable_hash(stream)
        self._sent_ns = 0
        self._closed = False
        self._failure: BaseException | None = None
        self._lock = threading.Lock()

    def put(self, value: object, key: object) -> None:
        checked = values.checked_key(key)
        self._counts.published(1, self.send(checked, values.encode(checked, value), time.time_ns()))

    def send(self, key: values.Key, pieces: list[values.Piece], put_ns: int) -> int:
        """Send a body, and say how long it is."""
        total = sum(map(len, pieces))
        with self._lock:
            if self._closed:
                raise QueueError(f"queue {self._name!r} has been closed, so nothing more can be put on it")
            with self._sending():
                partition = self._partition(key)
                self._sent_ns = max(put_ns, self._sent_ns + 1)
                for number, chunk in enumerate(frames.chunks(pieces)):
                    header = self._header(Kind.CHUNK, partition, number * frames.CHUNK_SIZE, total)
                    self._writer.append(partition, frames.pack(header, chunk))
                self._sent[partition] += 1
        return total

    def drain(self) -> None:
        """Return once subscribers can read all that was sent."""
        with self._lock, self._sending():
            self._writer.drain()

    def flush(self) -> None:
        """Return once all that was sent is stored. On files, that is on the disk."""
        with self._lock, self._sending():
            self._writer.flush()

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            with self._sending():
                for partition in range(len(self._sent)):
                    self._writer.append(partition, frames.pack(self._header(Kind.END, partition)))
                self._writer.flush()
            self._closed = True
        self._writer.close()

    def release(self) -> None:
        """Takes no lock, since a `put` that is waiting out an outage holds it."""
        self._failure = self._failure or QueueError("its connections have been released")
        self._writer.close()

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """A stream that may have lost something must never go on, or end as if it were whole."""
        if self._failure:
            raise QueueError(f"queue {self._name!r} can no longer be written: {self._failure}") from self._failure
        try:
            yield
        except BaseException as error:
            self._failure = error
            raise

    def _partition(self, key: values.Key) -> int:
        if key is None:
            self._round_robin += 1
            return self._round_robin % len(self._sent)
        return (key if isinstance(key, int) else _stable_hash(key)) % len(self._sent)

    def _header(self, kind: Kind, partition: int, offset: int = 0, total: int = 0) -> Header:
        sequence = self._sent[partition]
        return Header(self._stream, self._sender, kind, self._attempt, sequence, self._sent_ns, offset, total)


def _stable_hash(text: str) -> int:
    """The same in every process, which `hash` is not."""
    return zlib.crc32(text.encode(errors="surrogatepass"))
