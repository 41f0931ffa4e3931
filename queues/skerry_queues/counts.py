"""The counters under which a queue's traffic shows in its stage's status."""

from collections.abc import Callable

Count = Callable[[str, int], None]


class Counts:
    def __init__(self, queue: str, count: Count | None) -> None:
        self._count = count or (lambda _name, _amount: None)
        self._published, self._published_bytes = f"{queue}.published", f"{queue}.publishedBytes"
        self._received, self._received_bytes = f"{queue}.received", f"{queue}.receivedBytes"
        self._dropped = f"{queue}.dropped"

    def published(self, messages: int, size: int) -> None:
        self._count(self._published, messages)
        self._count(self._published_bytes, size)

    def received(self, size: int) -> None:
        self._count(self._received, 1)
        self._count(self._received_bytes, size)

    def dropped(self, messages: int) -> None:
        if messages:
            self._count(self._dropped, messages)
