"""Activities that several tests share, and that worker processes must be able to import."""

import os
import signal
from pathlib import Path

from skerry.flow import Stateful


class RunningTotal(Stateful):
    def __init__(self, work=lambda message: None):
        self.total, self.work = 0, work

    def decide(self, message):
        self.work(message)
        yield {"added": message}

    def apply(self, event):
        self.total += event["added"]
        yield self.total

    def finish(self):
        yield -self.total


def with_pid(message):
    return message, os.getpid()


def die_once(sign):
    if not Path(sign).exists():
        Path(sign).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def pid_unless_negative(number):
    if number < 0:
        raise ValueError(number)
    return os.getpid()
