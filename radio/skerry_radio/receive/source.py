"""The base of the sources that are each read by their own thread."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import Record


class ThreadedSource(ABC):
    def __init__(self, put: Callable[[Record], None], faults: Faults) -> None:
        """The thread starts here, so a subclass calls this last."""
        self._put = put
        self._faults = faults
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Records may still come, for as long as it is alive."""
        self._closing.set()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @abstractmethod
    def _follow(self) -> None: ...
