"""The receiving half of the protocol, with no I/O: one partition's frames in, whole messages out, each once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from skerry_queues import frames
from skerry_queues.broker import Record
from skerry_queues.errors import MessagesLost
from skerry_queues.frames import Header, Kind
from skerry_queues.values import Piece

TRANSIENT_STREAMS = 1024
"""How many transient streams (see `frames.transient_stream`) are remembered. New ones can appear without limit."""


class RawMessage(NamedTuple):
    """A complete message, not yet decoded."""

    partition: int
    position: int
    header: Header
    body: Piece


@dataclass
class Checkpoint:
    """How far a partition has been read: all that an assembler needs to resume. Bookmarks store these field names."""

    position: int = 0
    streams: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The attempt of each, and the sequence of its next message."""
    ended: list[str] = field(default_factory=list)
    horizon_ns: int = 0
    """A stream that began before this time is read from the first frame seen, with no gap reported."""
    since_ns: int = 0
    """Frames are skipped until one is at least this new."""


@dataclass
class _Stream:
    """How far one attempt's stream has been read."""

    attempt: int
    sequence: int = 0
    offset: int = 0
    chunks: list[Piece] = field(default_factory=list)
    position: int = 0
    """Of the first of those chunks."""


class Assembler:
    def __init__(self, name: str, checkpoint: Checkpoint, missed: Callable[[int], None] | None) -> None:
        """`missed` is called with the number of messages lost in each gap. Without it, a gap is an error."""
        self._name, self._missed = name, missed
        self._position, self._horizon_ns, self._since_ns = (
            checkpoint.position,
            checkpoint.horizon_ns,
            checkpoint.since_ns,
        )
        self._open: dict[str, _Stream] = {}
        self._transient: dict[str, _Stream] = {}  # least recently seen first
        for stream, (attempt, sequence) in checkpoint.streams.items():
            (self._transient if "/" in stream else self._open)[stream] = _Stream(attempt, sequence)
        self.ended = set(checkpoint.ended)
        self._counted_ahead = 0

    def checkpoint(self, unfinished: RawMessage | None = None) -> Checkpoint:
        """Where to resume, so as to get `unfinished` again and every message that has not been returned yet."""
        streams = self._open | self._transient
        position = min((each.position for each in streams.values() if each.chunks), default=self._position)
        numbers = {name: (each.attempt, each.sequence) for name, each in streams.items()}
        if unfinished:
            position, header = min(position, unfinished.position), unfinished.header
            numbers[header.stream] = (header.attempt, header.sequence)
        return Checkpoint(position, numbers, sorted(self.ended), self._horizon_ns, self._since_ns)

    def accept(self, record: Record) -> RawMessage | None:
        """The message that this frame completes, if it does."""
        if record.start > self._position and not self._missed:
            raise MessagesLost(f"{self._name} has a gap: messages were removed before they were read")
        header, chunk = frames.unpack(record.frame)
        raw = None
        if header.sent_ns >= self._since_ns:
            self._since_ns = 0
            if record.start > self._position or header.kind == Kind.DAMAGED:
                self._record_gap()
            if (stream := self._stream_of(header)) and self._is_next(stream, header):
                raw = self._add(stream, header, chunk, record)
        self._position = record.stop
        return raw

    def _record_gap(self) -> None:
        """Counts one lost message now. The true number needs a later frame of the stream, which may never come."""
        if not self._missed:
            raise MessagesLost(f"{self._name} has a gap: one of its files is damaged")
        if not self._counted_ahead:
            self._counted_ahead = 1
            self._missed(1)

    def _stream_of(self, header: Header) -> _Stream | None:
        owner, transient, _ = header.stream.partition("/")
        if owner in self.ended or header.kind == Kind.DAMAGED:
            return None
        if header.kind == Kind.CUT:
            self._end(header.stream)
            return None
        known = self._transient if transient else self._open
        stream = known.pop(header.stream, None)
        if stream is None and frames.birth_ns(header.stream) < self._horizon_ns:
            stream = _Stream(header.attempt, header.sequence + bool(header.offset))
        elif stream is None or header.attempt > stream.attempt:
            stream = _Stream(header.attempt)
        known[header.stream] = stream
        if len(self._transient) > TRANSIENT_STREAMS:
            self._forget(next(iter(self._transient)))
        return stream

    def _is_next(self, stream: _Stream, header: Header) -> bool:
        found, expected = (header.sequence, header.offset), (stream.sequence, stream.offset)
        # An attempt that has been replaced may write on, and a write that timed out may land twice.
        if header.attempt < stream.attempt or (header.kind == Kind.CHUNK and found < expected):
            return False
        if found == expected:
            return True
        if not self._missed:
            raise MessagesLost(
                f"{self._name} has a gap: message {stream.sequence} from {header.stream} is missing or incomplete"
            )
        sequence = header.sequence + bool(header.offset)  # a message is no use without its start
        if sequence > stream.sequence:
            self._missed(sequence - stream.sequence - self._counted_ahead)
            self._counted_ahead = 0
        stream.sequence, stream.offset, stream.chunks = sequence, 0, []
        return not header.offset

    def _add(self, stream: _Stream, header: Header, chunk: Piece, record: Record) -> RawMessage | None:
        if header.kind == Kind.END:
            if header.stream in self._open:
                self._end(header.stream)
            return None
        if not stream.chunks:
            stream.position = record.start
        stream.chunks.append(chunk)
        stream.offset += len(chunk)
        if stream.offset < header.total:
            return None
        body = chunk if len(stream.chunks) == 1 else b"".join(stream.chunks)
        stream.sequence, stream.offset, stream.chunks = stream.sequence + 1, 0, []
        return RawMessage(record.partition, stream.position, header, body)

    def _end(self, stream: str) -> None:
        self.ended.add(stream)
        self._open.pop(stream, None)

    def _forget(self, name: str) -> None:
        stream = self._transient[name]
        if stream.chunks:  # its last message can no longer be completed
            self._is_next(stream, Header(name, "", Kind.END, stream.attempt, stream.sequence + 1))
        del self._transient[name]
        self._horizon_ns = max(self._horizon_ns, frames.birth_ns(name) + 1)
