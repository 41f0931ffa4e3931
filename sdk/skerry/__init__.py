"""Skerry's public Python names."""

from importlib import import_module
from typing import TYPE_CHECKING

from skerry_engines.context import Context

if TYPE_CHECKING:
    from skerry_client import Client, Invalid, Refused
    from skerry_queues import Message, Queue, QueueEnded

__all__ = ["Client", "Context", "Invalid", "Message", "Queue", "QueueEnded", "Refused"]

# Every Python stage imports this package as it starts, so a name's module is loaded only when the name is used.
_MODULES = {
    **dict.fromkeys(["Client", "Invalid", "Refused"], "skerry_client"),
    **dict.fromkeys(["Message", "Queue", "QueueEnded"], "skerry_queues"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'skerry' has no attribute '{name}'")
        return getattr(import_module(_MODULES[name]), name)
