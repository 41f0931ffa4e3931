"""A circuit breaker for each machine: one that keeps losing attempts is avoided, and later tried with one engine."""

from collections import defaultdict
from dataclasses import dataclass

LOSSES = 3
WINDOW = 600  # seconds, as are the rest
FIRST_PAUSE = 60
LONGEST_PAUSE = 1800
TRIAL = 120
"""A probe that has lived this long has proved its machine, though it has not ended."""


@dataclass
class _Trip:
    pause: float
    until: float
    probe: object = None


class Breaker:
    def __init__(self) -> None:
        self._losses: defaultdict[str, list[float]] = defaultdict(list)
        self._trips: dict[str, _Trip] = {}

    def lost(self, machine: str, now: float) -> None:
        trip = self._trip(machine, now)
        if trip is None:
            recent = self._losses[machine] = [at for at in self._losses[machine] if at > now - WINDOW] + [now]
            if len(recent) >= LOSSES:
                del self._losses[machine]
                self._trips[machine] = _Trip(FIRST_PAUSE, now + FIRST_PAUSE)
        elif trip.probe is not None:  # otherwise it is one more of the losses that tripped it
            pause = min(2 * trip.pause, LONGEST_PAUSE)
            self._trips[machine] = _Trip(pause, now + pause)

    def placed(self, machine: str, engine: object, now: float) -> None:
        if (trip := self._trip(machine, now)) and trip.until <= now:
            trip.probe, trip.until = engine, now + TRIAL

    def ended(self, machine: str, engine: object) -> None:
        if (trip := self._trips.get(machine)) and trip.probe == engine:
            del self._trips[machine]

    def forget(self, machine: str) -> None:
        self._losses.pop(machine, None)
        self._trips.pop(machine, None)

    def avoided(self, now: float) -> dict[str, float]:
        """Each machine that takes no engine now, and until when."""
        return {machine: trip.until for machine, trip in self._trips.items() if trip.until > now}

    def _trip(self, machine: str, now: float) -> _Trip | None:
        if (trip := self._trips.get(machine)) and trip.probe is not None and trip.until <= now:
            del self._trips[machine]
        return self._trips.get(machine)
