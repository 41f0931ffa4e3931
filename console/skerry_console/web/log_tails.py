"""The last lines of an attempt's logs."""

from collections import defaultdict

from skerry_client import Client
from skerry_model.api import Log
from skerry_model.record import Record

TAIL_BYTES = 256 * 1024


class Tail(Record):
    log: Log
    text: str
    cut: bool


def tails(client: Client, block: str, instance: str, attempt: int | None) -> list[Tail]:
    """One for each member and hook that wrote something."""
    ends: defaultdict[Log, bytes] = defaultdict(bytes)
    for part in client.logs(block, instance, attempt=attempt, everything=attempt is not None):
        ends[part.log] = (ends[part.log] + part.content)[-TAIL_BYTES - 1 :]
    return [Tail(log=log, text=_lines(end[-TAIL_BYTES:]), cut=len(end) > TAIL_BYTES) for log, end in ends.items()]


def _lines(content: bytes) -> str:
    return content.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
