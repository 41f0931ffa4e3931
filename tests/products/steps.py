"""A delivery with something done between any two of its calls on the storage."""

import itertools
import os
import signal
from unittest import mock

from skerry import testing
from skerry_engines import delivery
from skerry_engines.transfers.destinations import open_destination

ENTRY = {"block": "survey", "uid": "u-1", "run": 1, "name": "clean.model", "location": "survey/1/clean.model/data"}


class Stepping:
    threadsafe = False

    def __init__(self, place, step, action):
        self.renames, self.is_file_system = place.renames, place.is_file_system
        self._place, self._step, self._action, self._count = place, step, action, itertools.count()

    def __getattr__(self, name):
        if next(self._count) == self._step:
            self._action()
        return getattr(self._place, name)


def deliver(product, destination, attempt, step=None, action=None):
    with mock.patch.object(delivery, "open_destination", lambda url: Stepping(open_destination(url), step, action)):
        arguments = {"destination": destination, "entry": ENTRY}
        island = product.with_name(f"island-{os.urandom(4).hex()}")
        testing.run(delivery.deliver, inputs={"product": product}, arguments=arguments, attempt=attempt, island=island)


def deliver_until_killed(product, destination, step, environment):
    os.environ.update(environment)
    deliver(product, destination, 1, step, lambda: os.kill(os.getpid(), signal.SIGKILL))
