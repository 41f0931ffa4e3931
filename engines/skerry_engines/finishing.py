"""Notifies a real-time function that its block is being finished."""

import os
import signal
import threading
from pathlib import Path

from skerry_model.engine import FINISH_FILE, EngineConfig

_DRAINING = 20.0  # seconds that a subscriber gets to read to the end of its queues


class FinishSignal:
    def __init__(self) -> None:
        self.event = threading.Event()
        self.is_watched = False
        """The function has asked for the event, so it will return by itself."""

    def listen(self, engine: EngineConfig, island: Path) -> None:
        """Any other SIGTERM still ends the process at once, so that it is never taken for a success."""
        subscribes = any(link.subscribes for link in engine.queues.values())

        def on_sigterm(number: int, _frame: object) -> None:
            if not (island / FINISH_FILE).exists():
                signal.signal(number, signal.SIG_DFL)
                os.kill(os.getpid(), number)
            elif self.event.is_set() or not (self.is_watched or subscribes):
                raise SystemExit(0)  # as good as a return: files are closed on the way out
            else:
                self.event.set()
                if not self.is_watched:
                    reminder = threading.Timer(_DRAINING, os.kill, (os.getpid(), number))
                    reminder.daemon = True
                    reminder.start()

        signal.signal(signal.SIGTERM, on_sigterm)
