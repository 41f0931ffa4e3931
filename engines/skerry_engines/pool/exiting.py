"""Exits an item's process quickly. A full interpreter shutdown would take far longer than a short item."""

import atexit
import ctypes
import gc
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from skerry_engines.runtime.lifetime import leave

_C_LIBRARY = ctypes.PyDLL(None)


def exit_fully(code: int) -> NoReturn:
    gc.unfreeze()
    leave(code)


def exit_quickly(code: int, own_modules: list[str]) -> NoReturn:
    """Does all of an ordinary exit that could write to an output. What the worker had made must have been frozen."""
    if threading.active_count() > 1:
        exit_fully(code)
    atexit._run_exitfuncs()
    gc.collect()
    if any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects()))):  # such as a file that is open
        exit_fully(code)
    # An extension's object may write as it is freed. Each global goes before the imports above it.
    for name in reversed(own_modules):
        variables = vars(sys.modules[name]) if name in sys.modules else {}
        while variables:
            variables.popitem()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # the function may have closed or replaced it
            stream.flush()
    _C_LIBRARY.exit(code)  # which, unlike os._exit, lets C and Fortran libraries flush and close their files
    raise AssertionError
