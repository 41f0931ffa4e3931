"""Reads logs a line at a time, and follows them as they grow."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from skerry_client.backend import POLL_SECONDS, Reader, with_retries
from skerry_model.api import LOG_PART, Log, LogQuery


@dataclass(frozen=True)
class LogText:
    """Whole lines of one log, as they were written. The last of a log may lack its line break."""

    log: Log
    content: bytes
    alone: bool
    """Whether no other instance's or member's log is being read."""


def read_logs(reader: Reader, block: str, query: LogQuery, *, follow: bool) -> Iterator[LogText]:
    offsets: defaultdict[Log, int] = defaultdict(int)
    unfinished: defaultdict[Log, bytes] = defaultdict(bytes)
    complete: set[Log] = set()
    writers: set[tuple[str, str]] = set()

    def catch_up(log: Log, *, to_end: bool) -> Iterator[bytes]:
        while True:
            part = with_retries(partial(reader.read_log, log, offsets[log]))
            offsets[log] += len(part)
            content, last = unfinished[log] + part, len(part) < LOG_PART
            end = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
            if (last and to_end) or len(content) - end >= LOG_PART:
                end = len(content)
            unfinished[log] = content[end:]
            yield content[:end]
            if last:
                return

    growing: list[Log] = []
    found = reader.logs(block, query)
    while True:
        # A launch that a later one has replaced is no longer listed, and may have had last words.
        listed = {*found.complete, *found.growing}
        ending = [log for log in growing if log not in listed] + found.complete
        growing, done = found.growing, found.ended or not follow
        writers |= {(log.instance, log.member) for log in listed}
        for logs, to_end in ((ending, True), (growing, done)):
            for log in (each for each in logs if each not in complete):
                for content in filter(None, catch_up(log, to_end=to_end)):
                    yield LogText(log, content, alone=len(writers) == 1)
        complete.update(ending)
        if done:
            return
        time.sleep(POLL_SECONDS)
        found = with_retries(partial(reader.logs, block, query))
