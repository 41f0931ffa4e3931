"""Counts each source's errors instead of raising them, so that one source cannot stop the others."""

from collections.abc import Callable

_LONGEST = 500


class Faults:
    def __init__(self, count: Callable[[str], None]) -> None:
        self.latest: dict[str, str] = {}
        self._count = count

    def add(self, kind: str, cause: str) -> None:
        if kind not in self.latest:
            print(f"warning: {kind}: {cause}", flush=True)
        self.latest[kind] = cause[:_LONGEST]
        self._count(kind)
