"""Makes this process a subreaper. Only Linux has them, so elsewhere sessions and process groups must do."""

import ctypes
import sys

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Whatever a child leaves running becomes a child of this process, in any group or session."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
