"""Returns memory to the system once a burst of work is over."""

import ctypes
import gc


def release_memory() -> None:
    """An idle process never collects a block's tree, which is full of cycles, and glibc keeps what is freed."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
