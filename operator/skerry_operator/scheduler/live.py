"""The scheduler's I/O: timers, and the buffer's free space."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path


def alarm(seconds: float, call: Callable[[], None]) -> None:
    asyncio.get_running_loop().call_later(seconds, call)


class BufferGauge:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.claimed: int | None = None
        """The capacity of the buffer's claim, whose file system may be larger."""

    def __call__(self) -> tuple[int, int]:
        total, _, free = shutil.disk_usage(self._root)
        total = min(total, self.claimed or total)
        return total, min(free, total)
