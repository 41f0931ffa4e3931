"""Tables of antenna gains: where in time and frequency each solution holds, and applying them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from skerry_radio.errors import BadInput
from skerry_radio.store import Array, Document
from skerry_radio.visibilities import Visibilities


class Slot(NamedTuple):
    """The stretch of time and the block of channels that share one solution."""

    interval: int
    window: int
    block: int


class Slots(BaseModel):
    """Intervals of `seconds` from `start`, and blocks of `channels` from each window's lowest frequency."""

    start: float
    seconds: float
    channels: int

    @classmethod
    def choose(cls, start: float, seconds: float, channels: int) -> "Slots":
        if not (seconds > 0 and channels > 0):
            raise BadInput(f"a solution needs positive seconds and channels, not {seconds} and {channels}")
        return cls(start=start, seconds=seconds, channels=channels)

    def intervals(self, time: Array) -> Array:
        return (time - self.start) // self.seconds

    def cut(self, part: Visibilities) -> Iterator[tuple[Slot, Array, Array]]:
        """Each slot that the part touches, with the indices of its rows and its channels there."""
        intervals, blocks = self.intervals(part.time), part.channels // self.channels
        for interval in np.unique(intervals):
            rows = np.flatnonzero(intervals == interval)
            for block in np.unique(blocks):
                yield Slot(int(interval), int(part.window), int(block)), rows, np.flatnonzero(blocks == block)


class Solution(BaseModel):
    """By hand, then antenna. Phases are in degrees, and an amplitude of 0 means no solution."""

    slot: Slot
    amplitude: list[list[float]]
    phase: list[list[float]]

    def gains(self) -> Array:
        return np.asarray(self.amplitude * np.exp(1j * np.radians(self.phase)))


class GainTable(Document):
    filename = "gains.json"

    antennas: list[str]
    slots: Slots
    solutions: list[Solution]

    @classmethod
    def of(cls, antennas: list[str], slots: Slots, gains: Mapping[Slot, Array]) -> "GainTable":
        solutions = [
            Solution(slot=slot, amplitude=np.abs(gains[slot]).tolist(), phase=np.angle(gains[slot], deg=True).tolist())
            for slot in sorted(gains)
        ]
        return cls(antennas=antennas, slots=slots, solutions=solutions)

    def apply(self, part: Visibilities) -> Visibilities:
        """Divide the gains out. Weights follow the noise, so data with no solution is flagged."""
        solutions = {solution.slot: solution for solution in self.solutions}
        response = np.zeros(part.data.shape, np.complex128)
        for slot, rows, channels in self.slots.cut(part):
            if slot in solutions:
                gains = solutions[slot].gains().T
                baselines = gains[part.antenna1[rows]] * gains[part.antenna2[rows]].conj()
                response[np.ix_(rows, channels)] = baselines[:, None]
        data = np.divide(part.data, response, out=np.zeros_like(response), where=response != 0)
        return replace(part, data=data, weight=part.weight * np.abs(response) ** 2)

    def compare(self, truth: Array) -> Iterator[dict[str, Any]]:
        """A row for each gain at each channel, beside `truth` (channel, hand, antenna)."""
        for solution in self.solutions:
            first, solved = solution.slot.block * self.slots.channels, solution.gains()
            for channel, true in enumerate(truth[first : first + self.slots.channels], start=first):
                # No data can fix the phase that all antennas share, so the truth takes the solution's.
                true = true * np.exp(1j * np.angle((solved * true.conj()).sum(axis=1, keepdims=True)))
                for (hand, antenna), gain in np.ndenumerate(solved):
                    yield {
                        "interval": solution.slot.interval,
                        "channel": channel,
                        "hand": hand,
                        "antenna": self.antennas[antenna],
                        "amplitude": abs(gain),
                        "true_amplitude": abs(true[hand, antenna]),
                        "phase": np.angle(gain, deg=True),
                        "true_phase": np.angle(true[hand, antenna], deg=True),
                        "error": float(abs(gain / true[hand, antenna] - 1)),
                    }
