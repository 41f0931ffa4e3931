"""Skerry's public Python names."""

from importlib import import_module
from typing import TYPE_CHECKING

from skerry_engines.context import Context

if TYPE_CHECKING:
    from skerry_queues import Message, Queue, QueueEnded

__all__ = ["Context", "Message", "Queue", "QueueEnded"]

# Every Python stage imports this package as it starts, so a name's module is loaded only when the name is used.
_MODULES = {"Message": "skerry_queues", "Queue": "skerry_queues", "QueueEnded": "skerry_queues"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'skerry' has no attribute '{name}'")
        return getattr(import_module(_MODULES[name]), name)
