"""Continues a saved log from the kubelet's, by the time stamp that the kubelet puts before each line.

A count of bytes would not do: past 10 MiB the kubelet rotates a log, and then serves only its newest file.
"""

import re
from io import BytesIO

from skerry_model.record import Stored

GAP = b"\n[skerry: lines may be missing here, since the node rotated this log before they were read]\n"
_STAMP = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) ")
_LONGEST_STAMP = 36
_TO_THE_SECOND = 19  # characters of a stamp


class Bookmark(Stored):
    """Where the last line of a saved log starts, and its stamp. That is empty before a pod's first line."""

    offset: int
    stamp: str = ""


class Continuation:
    """Is fed what the kubelet sends from the bookmark's second on, and gives what the saved log lacks."""

    def __init__(self, bookmark: Bookmark, saved: int) -> None:
        self._offset, self._stamp = bookmark.offset, bookmark.stamp.encode()
        self._position, self._saved = bookmark.offset, saved
        self._seeking = bool(bookmark.stamp)
        self._passed_any = False
        self._within_line = self._wanted = False
        self._part_of_stamp = b""

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(offset=self._offset, stamp=self._stamp.decode())

    def feed(self, chunk: bytes) -> bytes:
        chunk, self._part_of_stamp = self._part_of_stamp + chunk, b""
        start, found = self._position, bytearray()
        for line in BytesIO(chunk):
            ends = line.endswith(b"\n")
            if self._within_line:
                text = line
            elif stamp := _STAMP.match(line):
                text = line[stamp.end() :]
                if self._seeking and self._seek(stamp[0][:-1]):
                    start = self._saved
                    found += GAP
                self._wanted = not self._seeking
                if self._wanted and stamp[0][:-1] != self._stamp:  # of lines with one stamp, the first is marked
                    self._offset, self._stamp = start + len(found), stamp[0][:-1]
            elif not ends and len(line) < _LONGEST_STAMP:
                self._part_of_stamp = line
                break
            else:  # the kubelet's own complaint, or the end of a line from before the bookmark
                text, self._wanted = b"", False
            if self._wanted:
                found += text
            self._within_line = not ends
        self._position = start + len(found)
        return bytes(found[max(0, self._saved - start) :])

    def _seek(self, stamp: bytes) -> bool:
        """Takes the stamp of another line. True if it shows that the bookmark's line is gone."""
        # A program's two streams are stamped apart, so within a second the order of stamps says little.
        precision = _TO_THE_SECOND if self._passed_any else None
        gone = stamp[:precision] > self._stamp[:precision]
        self._seeking, self._passed_any = not gone and stamp != self._stamp, True
        return gone
