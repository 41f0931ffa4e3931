"""Keys and prefixes as ranges of bytes, which both etcd and SQLite order alike."""

from typing import NamedTuple

from skerry_config_db.store import ROOT


class Span(NamedTuple):
    """The keys from `start` up to, but not including, `end`."""

    start: bytes
    end: bytes

    def holds(self, key: bytes) -> bool:
        return self.start <= key < self.end


def encode(key: str) -> bytes:
    if not key.startswith(ROOT):
        raise ValueError(f"the key {key!r} does not lie under {ROOT}")
    return key.encode()


def only(key: str) -> Span:
    return Span(encode(key), encode(key) + b"\0")


def under(prefix: str, start: str = "") -> Span:
    first = encode(prefix)
    # UTF-8 has no byte 0xff, so the last one can always be raised.
    return Span(max(first, start.encode()), first[:-1] + bytes([first[-1] + 1]))
