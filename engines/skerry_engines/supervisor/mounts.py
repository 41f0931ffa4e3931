"""Read-only bind mounts for a program on a laptop, which hold against root and cost the same for any number of files.

Run as a script with a folder's path, it succeeds if this system allows them there.
"""

import ctypes
import os
import sys

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 4096, 16384, 1 << 19
_DETACH = 2
_LIBC = ctypes.CDLL(None, use_errno=True)


class Mounts:
    """In a namespace that this process enters when it first mounts, and that the programs it starts then share."""

    def __init__(self) -> None:
        self._has_namespace = False
        self._targets: list[str] = []

    def mount_read_only(self, mounts: list[tuple[str, str]]) -> None:
        """Makes each target show its source.

        A target that is a link to its source becomes a real folder, as in a pod, since `cp -r`, `find` and `tar` treat
        links otherwise. The link serves those outside that are given the path, such as a Docker daemon.
        """
        if mounts and not self._has_namespace:
            _unshare()
            _mount(None, "/", None, _RECURSIVE | _SLAVE)
            self._has_namespace = True
        links = [target for _, target in mounts if os.path.islink(target)]
        covered = {os.path.dirname(target) for target in links}
        for folder in covered:
            _mount("tmpfs", folder, "tmpfs", 0, "mode=755")
            self._targets.append(folder)
        for source, target in mounts:
            if target in links:
                os.mkdir(target)
            _mount(source, target, None, _BIND)
            self._targets += [] if target in links else [target]
        for target in [*links, *self._targets]:
            # A user namespace may not clear these. Those for access times are kept unasked.
            locked = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            _mount(None, target, None, _REMOUNT | _BIND | _READ_ONLY | locked)

    def unmount(self) -> None:
        while self._targets:
            # This fails if the program has renamed its island. The mount then goes when the folder is removed.
            _LIBC.umount2(os.fsencode(self._targets.pop()), _DETACH)


def _unshare() -> None:
    if _LIBC.unshare(_NEW_MOUNTS) == 0:  # root needs no user namespace, in which it would lose its rights
        return
    user, group = os.geteuid(), os.getegid()
    _check(_LIBC.unshare(_NEW_USER | _NEW_MOUNTS), "unshare")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _mount(source: str | None, target: str, kind: str | None, flags: int, options: str | None = None) -> None:
    texts = [text and os.fsencode(text) for text in (source, target, kind, options)]
    _check(_LIBC.mount(*texts[:3], ctypes.c_ulong(flags), texts[3]), target)


def _check(result: int, subject: str) -> None:
    if result:
        raise OSError(code := ctypes.get_errno(), os.strerror(code), subject)


if __name__ == "__main__":
    Mounts().mount_read_only([(sys.argv[1], sys.argv[1])])
    _mount("tmpfs", sys.argv[1], "tmpfs", 0)
