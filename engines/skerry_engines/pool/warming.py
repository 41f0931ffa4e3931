"""Imports a function for all of a worker's items, unless they could then tell that they share the import."""

import os
import random
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from skerry_engines.function import load_function
from skerry_engines.sources import globals_of, loaded_sources


def warm_up(function: str) -> list[str]:
    """Gives the names of the user's own modules.

    An import cannot be undone. So if it will not do, the worker starts again without it, and is told why.
    """
    folder, environment, files, random_state = Path.cwd(), dict(os.environ), _open_files(), random.getstate()
    try:
        load_function(function)
    except BaseException:  # each item will fail likewise, and be supervised, or find what it lacked in its own inputs
        reason: str | None = "that failed in the worker"
    else:
        if threading.active_count() > 1:
            reason = "that starts a thread"
        elif _open_files() > files:
            reason = "that leaves a file or connection open"
        elif Path.cwd() != folder:
            reason = "that changes the working folder"
        elif random.getstate() != random_state:
            reason = "that seeds or draws from `random`"
        else:
            reason = _unshareable(_own_modules(function))
    if reason:
        os.chdir(folder)
        os.execve(sys.executable, [*sys.orig_argv, reason], environment)
    os.register_at_fork(after_in_child=_reseed_numpy)
    return _own_modules(function)


def _own_modules(function: str) -> list[str]:
    """Those of the function's package, and any that lie outside the installed packages."""
    files, package = loaded_sources(time.time()), function.partition(":")[0].partition(".")[0]
    return [
        name
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] == package or globals_of(module).get("__file__") in files
    ]


def _open_files() -> int:
    return len(list(Path("/dev/fd").iterdir()))


def _unshareable(modules: list[str]) -> str | None:
    """Every copy of a generator would draw the same numbers, and the first item to end would remove a folder."""
    kinds: tuple[type, ...] = (random.Random, TemporaryDirectory)
    if numpy := sys.modules.get("numpy.random"):
        kinds += (numpy.Generator, numpy.RandomState, numpy.BitGenerator, numpy.SeedSequence)
    for module in modules:
        for name, value in globals_of(sys.modules[module]).copy().items():
            if issubclass(type(value), kinds):
                return f"they must not share the {type(value).__name__} {module}.{name}"
    return None


def _reseed_numpy() -> None:
    """Python does the same for `random`. A generator that was given a seed has no seed sequence."""
    numpy = sys.modules.get("numpy.random")
    if numpy and numpy.get_bit_generator().seed_seq is not None:
        numpy.set_bit_generator(numpy.MT19937())
