"""The receiving half of the protocol, with no I/O: one partition's frames in, whole messages out, each once."""

from dataclasses import dataclass, field

from skerry_queues.errors import MessagesLost
from skerry_queues.frames import Header, Kind
from skerry_queues.values import Piece


@dataclass
class _Stream:
    """How far one attempt's stream has been read."""

    attempt: int
    sequence: int = 0
    offset: int = 0
    chunks: list[Piece] = field(default_factory=list)


class Assembler:
    def __init__(self, place: str) -> None:
        self._place = place
        self._open: dict[str, _Stream] = {}
        self.ended: set[str] = set()

    def accept(self, header: Header, chunk: Piece) -> Piece | None:
        """The body of the message that this frame completes, if it does."""
        if header.stream in self.ended:
            return None
        if header.kind == Kind.CUT:
            self._end(header.stream)
            return None

        stream = self._open.get(header.stream)
        if stream is None or header.attempt > stream.attempt:
            stream = self._open[header.stream] = _Stream(header.attempt)
        found, expected = (header.sequence, header.offset), (stream.sequence, stream.offset)
        # An attempt that has been replaced may write on, and a write that timed out may land twice.
        if header.attempt < stream.attempt or (header.kind == Kind.CHUNK and found < expected):
            return None
        if found != expected:
            raise MessagesLost(
                f"{self._place} has a gap: message {stream.sequence} from {header.stream} is missing or incomplete"
            )
        if header.kind == Kind.END:
            self._end(header.stream)
            return None

        stream.chunks.append(chunk)
        stream.offset += len(chunk)
        if stream.offset < header.total:
            return None
        body = chunk if len(stream.chunks) == 1 else b"".join(stream.chunks)
        stream.sequence, stream.offset, stream.chunks = stream.sequence + 1, 0, []
        return body

    def _end(self, stream: str) -> None:
        self.ended.add(stream)
        self._open.pop(stream, None)
