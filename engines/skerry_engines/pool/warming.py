"""Imports a function for all of a worker's items, unless sharing the import could change their results."""

import gc
import os
import sys
import threading
import time
from itertools import filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType

from skerry_engines.pool.randomness import RandomnessCheck, is_generator, reseed_in_forks, reseeded_generators
from skerry_engines.runtime.function import load_function
from skerry_engines.runtime.source_files import globals_of, loaded_sources

_PLAIN = {str, int, float, bytes, bool, type(None), CodeType}


def warm_up(function: str) -> list[str]:
    """Gives the names of the user's own modules.

    An import cannot be undone. If it cannot be shared, the worker restarts without it, with the reason as an argument.
    """
    folder, environment, files, randomness = Path.cwd(), dict(os.environ), _open_files(), RandomnessCheck()
    try:
        with randomness.watching():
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
        else:
            modules = _own_modules(function)
            reason = _unshareable(modules) or randomness.objection(modules)
    if reason:
        os.chdir(folder)
        os.execve(sys.executable, [*sys.orig_argv, reason], environment)
    reseed_in_forks()
    return modules


def _own_modules(function: str) -> list[str]:
    """Those of the function's package, and any that are outside the installed packages."""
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
    objects = _live_objects()
    kinds = {kind for kind in set(map(type, objects)) if is_generator(kind) or issubclass(kind, TemporaryDirectory)}
    found = {id(each): each for each in objects if type(each) in kinds}
    for generator in reseeded_generators():
        found.pop(id(generator), None)
    for module in modules:
        for name, value in globals_of(sys.modules[module]).copy().items():
            if id(value) in found:
                return f"they must not share the {type(value).__name__} {module}.{name}"
    return next((f"they must not share the {type(each).__name__} that it makes" for each in found.values()), None)


def _live_objects() -> list[object]:
    """Those that the garbage collector tracks, and those that they lead to, such as an extension's."""
    gc.unfreeze()
    gc.collect()
    objects = latest = gc.get_objects()
    while latest := list(filterfalse(gc.is_tracked, gc.get_referents(*latest))):
        latest = list({id(each): each for each in latest if type(each) not in _PLAIN}.values())
        objects += latest
    return objects
