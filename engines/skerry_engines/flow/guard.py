"""Keeps a persistent flow's finished work out of `out/`, where a restart would silently lose it."""

import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skerry_engines.errors import EngineError

_thread = threading.local()


@contextmanager
def no_writing_to(folders: Sequence[Path]) -> Iterator[None]:
    """Holds for this thread, and for files that Python itself opens or renames."""
    if folders:
        _listen()
    _thread.folders = folders
    try:
        yield
    finally:
        _thread.folders = ()


@functools.cache
def _listen() -> None:
    sys.addaudithook(_check)


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        target = arguments[0]
    elif event in ("os.rename", "os.link", "os.symlink"):
        target = arguments[1]
    else:
        return
    if (folders := getattr(_thread, "folders", ())) and not isinstance(target, int):
        path = Path(os.fsdecode(target)).resolve()
        if any(path.is_relative_to(folder) for folder in folders):
            raise EngineError(
                f"In a persistent flow only a sink may write to an output, such as {path.name}: a restart would skip "
                "this work and lose the file. Send its content on, and write it in a sink."
            )
