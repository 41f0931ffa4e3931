"""Frames as the body of an HTTP request or response, for clients that reach the broker through the operator."""

import struct
from collections.abc import Iterable

from skerry_queues.broker import Record

_HEAD = struct.Struct("<IQQI")  # a record's three numbers, and the length of its frame


def pack_records(records: Iterable[Record]) -> bytes:
    return b"".join(piece for each in records for piece in (_HEAD.pack(*each[:3], len(each.frame)), each.frame))


def unpack_records(body: bytes) -> list[Record]:
    records, offset = [], 0
    while offset + _HEAD.size <= len(body):
        partition, start, stop, length = _HEAD.unpack_from(body, offset)
        offset += _HEAD.size + length
        records.append(Record(partition, start, stop, body[offset - length : offset]))
    if offset != len(body):
        raise ValueError("the records are cut short")
    return records
