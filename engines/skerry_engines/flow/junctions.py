"""The activities that have several inputs. A firing names the input, so a restart keeps the order of arrival."""

import logging
from collections.abc import Sequence
from typing import Any

from skerry_engines.flow.activity import Activity, Binding
from skerry_engines.flow.entries import Packed, unpack

log = logging.getLogger("skerry.flow")


class Merge(Activity):
    def fire(self, port: int, message: Any) -> None:
        self.emit(port, (message,))

    def work(self) -> None:
        def ready() -> list[int]:
            return [port for port, channel in enumerate(self.inputs) if channel.has_message() and self.wants(port)]

        def all_ended() -> bool:
            return all(channel.has_ended() for channel in self.inputs)

        while not all_ended():
            self.waker.wait_until(lambda: ready() or all_ended())
            for port in ready():
                self.fire(port, self.inputs[port].get())


class Rounds(Merge):
    """Round k is each input's k-th message. It fires when `needed` of them have come, and drops those that are late."""

    def __init__(self, binding: Binding, needed: int, inputs: int, *, as_tuple: bool) -> None:
        super().__init__(binding)
        self._needed, self._as_tuple = needed, as_tuple
        self._taken = [0] * inputs
        self._round = 0
        self._held: dict[int, object] = {}

    def wants(self, port: int) -> bool:
        if port not in self._held:
            return True
        # Once the round can no longer fire, the inputs are only drained.
        return sum(port in self._held or not each.has_ended() for port, each in enumerate(self.inputs)) < self._needed

    def fire(self, port: int, message: Any) -> None:
        self.emit(port, self._add(port, message))

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self._add(port, unpack(message))

    def final_messages(self) -> Sequence[object]:
        if unmatched := sum(max(taken - self._round, 0) for taken in self._taken):
            log.warning("Activity '%s' ends with %d messages that found no partner.", self.binding.name, unmatched)
            self.binding.setting.count("unmatched", unmatched)
        return ()

    def _add(self, port: int, message: object) -> Sequence[object]:
        if self._taken[port] == self._round:
            self._held[port] = message
        self._taken[port] += 1
        if len(self._held) < self._needed:
            return ()
        held, self._held = self._held, {}
        self._round += 1
        return [tuple(held[port] for port in sorted(held)) if self._as_tuple else list(held.values())]
