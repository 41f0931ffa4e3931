"""Telescope state, from the change events of TANGO attributes."""

import json
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import tango

from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import UNIX_EPOCH, Record
from skerry_radio.receive.source import ThreadedSource

_RETRY = 1.0


class TangoSource(ThreadedSource):
    """Subscribes to one attribute, in a thread. Retries until the device is reachable."""

    def __init__(self, attribute: str, put: Callable[[Record], None], faults: Faults) -> None:
        self.connected = threading.Event()
        self._attribute = attribute
        self._heard = False
        super().__init__(put, faults)

    def _follow(self) -> None:
        with tango.EnsureOmniThread():
            while not self._closing.is_set():
                try:
                    proxy = tango.AttributeProxy(self._attribute)
                    subscription = proxy.subscribe_event(tango.EventType.CHANGE_EVENT, self._on_event)
                    self.connected.set()
                    self._closing.wait()  # from here on, TANGO reconnects by itself
                    proxy.unsubscribe_event(subscription)
                except tango.DevFailed as error:
                    self._fault(error.args)
                    self._closing.wait(_RETRY)

    def _on_event(self, event: tango.EventData) -> None:
        if event.err:
            self._fault(event.errors)
            return
        reading, first, self._heard = event.attr_value, not self._heard, True
        # Subscribing reads the attribute once, which says nothing if it has had no value yet.
        if not (first and reading.value is None):
            text = json.dumps({"value": _plain(reading.value), "quality": reading.quality.name})
            self._put(Record("tango", UNIX_EPOCH + reading.time.totime(), text, name=self._attribute))

    def _fault(self, errors: Any) -> None:
        self._faults.add("tangoErrors", f"{self._attribute}: {errors[0].desc.strip()}")


def _plain(value: object) -> object:
    """As strict JSON has it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tango.DevState):
        return value.name
    if isinstance(value, list | tuple | bytes | bytearray):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
