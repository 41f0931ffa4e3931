"""Finds random state that an import leaves behind. Every fork of the process would draw the same numbers from it."""

import os
import random
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SEEDING_METHODS = {"seed", "manual_seed", "set_seed", "SetSeed", "Seed", "reseed"}
_ENTROPY_SOURCES = [(os, "urandom"), (os, "getrandom"), (random, "_urandom"), (random.Random, "seed")]


class RandomnessCheck:
    """Watches an import for draws from the system's entropy, and from Python's and NumPy's own generators."""

    def __init__(self) -> None:
        self._state = random.getstate()
        self._is_watching = False
        self._draws: list[tuple[str, object]] = []
        """For each use of the system's entropy, the module that was being imported, and what it got."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A generator may be gone by the end of the import, and have left its numbers in a global."""
        originals = [(owner, name, getattr(owner, name)) for owner, name in _ENTROPY_SOURCES if hasattr(owner, name)]
        self._is_watching = True
        for owner, name, original in originals:
            setattr(owner, name, self._noting(original))
        try:
            yield
        finally:
            self._is_watching = False  # a module may have kept a wrapper
            for owner, name, original in originals:
                setattr(owner, name, original)

    def objection(self, own_modules: list[str]) -> str | None:
        """Why forks must not share the import, apart from any generator that it has made."""
        if random.getstate() != self._state:
            return "that seeds or draws from `random`"
        if not self._is_numpy_untouched():
            return "that seeds or draws from `numpy.random`"
        if module := next((module for module, _ in self._draws if module in own_modules), None):
            return f"{module} draws random numbers as it is imported"
        return None

    def _is_numpy_untouched(self) -> bool:
        """Whether its own generator is still as the system's entropy seeded it."""
        if not (numpy := sys.modules.get("numpy.random")):
            return True
        seed = numpy.get_bit_generator().seed_seq
        entropy = [int.from_bytes(drawn) for _, drawn in self._draws if isinstance(drawn, bytes)]
        if not any(each == getattr(seed, "entropy", None) for each in entropy):
            return False
        now, at_first = numpy.get_state(legacy=False), numpy.MT19937(seed).state
        return bool(
            now["bit_generator"] == at_first["bit_generator"]
            and now["state"]["pos"] == at_first["state"]["pos"]
            and (now["state"]["key"] == at_first["state"]["key"]).all()
        )

    def _noting(self, source: Callable[..., object]) -> Callable[..., object]:
        def draw(*arguments: object, **options: object) -> object:
            drawn = source(*arguments, **options)
            if self._is_watching:
                self._draws.append((_drawing_module(), drawn))
            return drawn

        return draw


def _drawing_module() -> str:
    """The one that is being imported. No module keeps the names with which `tempfile` tries its folder."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name in ("<module>", "_get_default_tempdir"):
            return str(frame.f_globals.get("__name__"))
    return ""


def is_generator(kind: type) -> bool:
    """Those of other libraries, such as PyTorch and ROOT, are known by having a method that seeds them."""
    if issubclass(kind, random.SystemRandom):  # which has no state
        return False
    numpy = sys.modules.get("numpy.random")
    if numpy and issubclass(kind, (numpy.Generator, numpy.BitGenerator, numpy.SeedSequence)):
        return True
    return any(callable(vars(base).get(name)) for base in kind.__mro__ for name in _SEEDING_METHODS)


def reseeded_generators() -> list[object]:
    """Those that each item gets seeded anew, by Python or by `reseed_in_forks`."""
    found = [vars(random)["_inst"], getattr(vars(tempfile)["_name_sequence"], "_rng", None)]
    if numpy := sys.modules.get("numpy.random"):
        found += [numpy.mtrand._rand, numpy.get_bit_generator(), numpy.get_bit_generator().seed_seq]
    return found


def reseed_in_forks() -> None:
    """Only in this process's own forks: an item's forks behave as those of any other process do."""
    unseeded = [numpy] if (numpy := sys.modules.get("numpy.random")) else []

    def reseed() -> None:
        if unseeded:
            numpy = unseeded.pop()
            generator = numpy.get_bit_generator()
            generator.__init__()  # in place, since a module may hold on to it
            numpy.set_bit_generator(generator)

    os.register_at_fork(after_in_child=reseed)
