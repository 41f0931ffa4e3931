"""Antenna gains by least squares: data[p, q] = gain[p] * conj(gain[q]) * model[p, q]."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.gains import Slot
from skerry_radio.store import Array

TOLERANCE = 1e-8
MAX_ITERATIONS = 500
# An antenna this far below the median gain adds more noise than signal.
WEAK = 0.3


@dataclass(frozen=True)
class BaselineSums:
    """All that a solution needs from its visibilities, as (hand, antenna, antenna). Those of several chunks add."""

    cross: Array  # weight * data * conj(model)
    power: Array  # weight * |model|^2

    @classmethod
    def of(
        cls, antennas: int, antenna1: Array, antenna2: Array, data: Array, weight: Array, model: Array
    ) -> "BaselineSums":
        """`data` and `weight` are (row, channel, hand), and `model` is (row, channel)."""
        cross = np.zeros((antennas, antennas, data.shape[2]), np.complex128)
        power = np.zeros(cross.shape)
        np.add.at(cross, (antenna1, antenna2), (weight * model.conj()[..., None] * data).sum(axis=1))
        np.add.at(power, (antenna1, antenna2), (weight * np.abs(model[..., None]) ** 2).sum(axis=1))
        cross, power = np.moveaxis(cross, 2, 0), np.moveaxis(power, 2, 0)
        return cls(cross + cross.mT.conj(), power + power.mT)

    def __add__(self, other: "BaselineSums") -> "BaselineSums":
        return BaselineSums(self.cross + other.cross, self.power + other.power)

    def solve(self) -> Array:
        """Gains as (hand, antenna). 0 marks an antenna with no solution, or too weak a one."""
        return np.stack([_solve(cross, power) for cross, power in zip(self.cross, self.power, strict=True)])

    def response(self) -> Array:
        """What the solved gains multiply each baseline by."""
        gains = self.solve()
        return np.asarray(gains[:, :, None] * gains[:, None, :].conj())


def add_to(sums: dict[Slot, BaselineSums], slot: Slot, more: BaselineSums) -> None:
    sums[slot] = sums[slot] + more if slot in sums else more


def require_solution(gains: Iterable[Array]) -> None:
    if not any(each.any() for each in gains):
        raise BadInput("no gain could be solved for: each solution needs three antennas that see the model")


def _solve(cross: Array, power: Array) -> Array:
    gains = np.zeros(len(cross), np.complex128)
    live = np.ones(len(cross), bool)
    # A gain is fixed only by at least two baselines to antennas whose own gains are.
    while (live != (linked := live & (np.count_nonzero(cross[:, live], axis=1) >= 2))).any():
        live = linked
    if live.any():
        found = _iterate(cross[np.ix_(live, live)], power[np.ix_(live, live)])
        strong = np.abs(found) > WEAK * np.median(np.abs(found))
        gains[live] = strong * found * np.exp(-1j * np.angle(found[strong.argmax()]))
    return gains


def _iterate(cross: Array, power: Array) -> Array:
    """StEFCal: solve for each antenna with the others held, and average every second step to stop it swinging."""
    phases = np.angle(np.linalg.eigh(cross).eigenvectors[:, -1])
    gains: Array = np.sqrt(np.abs(cross).sum() / power.sum()) * np.exp(1j * phases)
    for iteration in range(MAX_ITERATIONS):
        update: Array = cross @ gains / np.maximum(power @ np.abs(gains) ** 2, np.finfo(float).tiny)
        if np.linalg.norm(update - gains) <= TOLERANCE * np.linalg.norm(gains):
            return update
        gains = (gains + update) / 2 if iteration % 2 else update
    return np.zeros_like(gains)
