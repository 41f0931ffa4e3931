"""Getting folders onto the disk, and telling whether what was not flushed may have been lost."""

import ctypes
import os
import stat
import struct
import sys
import uuid
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skerry_buffer.files import FEW, sync, walk

_LIBC = ctypes.CDLL(None, use_errno=True)
_AT_FDCWD = -100
_STATX_MNT_ID_UNIQUE = 0x4000  # from Linux 6.8 on
_STATX_LAYOUT = struct.Struct("I140xQ104x")  # stx_mask and stx_mnt_id


def flush(folder: Path) -> None:
    """Returns once the folder and all that it holds would outlast a power cut."""
    found = list(islice(walk(folder), FEW + 1))
    if len(found) <= FEW:
        with suppress(PermissionError):  # a file that we may not open
            for path, details in found:
                if stat.S_ISREG(details.st_mode) or stat.S_ISDIR(details.st_mode):
                    sync(folder / path)
            sync(folder)
            sync(folder.parent)
            return
    flush_file_system(folder)


def flush_file_system(folder: Path) -> None:
    """One call, which for many files is far quicker than an fsync of each."""
    if sys.platform != "linux":
        os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if _LIBC.syncfs(descriptor):
            raise OSError(code := ctypes.get_errno(), os.strerror(code), str(folder))
    finally:
        os.close(descriptor)


def boot_id() -> str:
    """Changes when the machine restarts. Where the system does not say, it is new in each process."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return uuid.uuid4().hex


def mount_id(folder: Path) -> int:
    """Changes when the folder's disk is mounted again, as after its cable was pulled. 0 if the system does not say."""
    found = ctypes.create_string_buffer(_STATX_LAYOUT.size)
    if not hasattr(_LIBC, "statx") or _LIBC.statx(_AT_FDCWD, bytes(folder), 0, _STATX_MNT_ID_UNIQUE, found):
        return 0
    given, number = _STATX_LAYOUT.unpack(found.raw)
    return int(number) if given & _STATX_MNT_ID_UNIQUE else 0
