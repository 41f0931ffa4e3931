"""Checks a commit and reduces it to its net effect, since etcd refuses one that touches a key twice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from skerry_config_db.spans import Span, encode, only, under
from skerry_config_db.store import MAX_BYTES, MAX_WRITES, Put, TooLarge, Write


@dataclass(frozen=True)
class Transaction:
    """No key lies in two of the deletes, or is both deleted and put. Neither has more than MAX_WRITES items."""

    deletes: list[Span]
    puts: dict[bytes, bytes]
    absent: bytes | None


def prepare(writes: Sequence[Write], absent: str | None) -> Transaction:
    _check_size(writes)
    deletes: list[Span] = []
    puts: dict[bytes, bytes] = {}
    for write in writes:
        if isinstance(write, Put):
            puts[encode(write.key)] = write.value
        else:
            span = under(write.key) if write.prefix else only(write.key)
            deletes.append(span)
            puts = {key: value for key, value in puts.items() if not span.holds(key)}
    guard = None if absent is None else encode(absent)
    if guard is not None and guard not in puts:
        raise ValueError(f"{absent} has to be absent, so the commit must put it")
    return Transaction([piece for span in _outermost(deletes) for piece in _around(span, puts)], puts, guard)


def _check_size(writes: Sequence[Write]) -> None:
    if len(writes) > MAX_WRITES:
        raise TooLarge(f"a commit holds at most {MAX_WRITES} writes, and this one has {len(writes)}")
    size = sum(len(write.key.encode()) + (len(write.value) if isinstance(write, Put) else 0) for write in writes)
    if size > MAX_BYTES:
        raise TooLarge(f"a commit holds at most {MAX_BYTES:,} bytes of keys and values, and this one has {size:,}")


def _outermost(spans: Iterable[Span]) -> Iterator[Span]:
    """Spans of keys and prefixes either nest or lie apart, so dropping the inner ones leaves no overlap."""
    widest_first = sorted(spans, key=lambda span: span.end, reverse=True)
    reached = b""
    for span in sorted(widest_first, key=lambda span: span.start):
        if span.start >= reached:
            yield span
            reached = span.end


def _around(span: Span, keys: Iterable[bytes]) -> Iterator[Span]:
    """What is left of `span` once `keys` are cut out of it."""
    start = span.start
    for key in sorted(filter(span.holds, keys)):
        if start < key:
            yield Span(start, key)
        start = key + b"\0"
    if start < span.end:
        yield Span(start, span.end)
