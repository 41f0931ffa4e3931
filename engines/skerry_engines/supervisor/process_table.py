"""The processes below this one, and what they are doing, read from /proc."""

import os
import stat
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

HAS_PROC = sys.platform == "linux"

_EXITING, _SIGKILL_PENDING = 0x4, 1 << 8
_LONGEST_NAME = 80

FileId = tuple[int, int]
"""A device and an inode."""


class Process:
    """One look at a process. What may not be read, or has gone meanwhile, is empty."""

    def __init__(self, pid: int, parent: int, group: int, cpu: float = 0, *, dying: bool = False) -> None:
        self.pid, self.parent, self.group, self.dying = pid, parent, group, dying
        self.cpu = cpu
        """The seconds used by it and by the children that it has reaped."""

    @cached_property
    def arguments(self) -> list[str]:
        return os.fsdecode(_read(f"/proc/{self.pid}/cmdline")).rstrip("\0").split("\0")

    @property
    def name(self) -> str:
        words = " ".join([os.path.basename(self.arguments[0]), *self.arguments[1:]]).split()
        text = " ".join(words)
        return f"`{text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + '...'}` (pid {self.pid})"

    @cached_property
    def is_running(self) -> bool:
        """Whether any of its threads is on a CPU, or waits for one or for a disk."""
        threads = f"/proc/{self.pid}/task"
        return any(_fields(f"{threads}/{each}/stat")[:1] in ([b"R"], [b"D"]) for each in _list(threads))

    @property
    def is_in_timed_sleep(self) -> bool:
        return b"nanosleep" in _read(f"/proc/{self.pid}/wchan")

    @cached_property
    def bytes_written(self) -> int:
        """To anywhere, by it and by the children that it has reaped."""
        return int((_read(f"/proc/{self.pid}/io").partition(b"wchar:")[2].split() or [b"0"])[0])

    @cached_property
    def descriptors(self) -> list[tuple[int, FileId, bool, int]]:
        """The number of each, its file, whether it is open for writing, and the file's mode."""
        found = []
        for number in _list(f"/proc/{self.pid}/fd"):
            with suppress(OSError):
                link = f"/proc/{self.pid}/fd/{number}"
                file, writes = os.stat(link), bool(os.lstat(link).st_mode & stat.S_IWUSR)
                found.append((int(number), (file.st_dev, file.st_ino), writes, file.st_mode))
        return found

    def files(self, *, writing: bool) -> set[FileId]:
        return {file for _, file, writes, _ in self.descriptors if writes == writing}

    def pipes(self, *, writing: bool) -> set[FileId]:
        return {file for _, file, writes, mode in self.descriptors if writes == writing and stat.S_ISFIFO(mode)}

    @property
    def is_filter(self) -> bool:
        return any(number == 0 and stat.S_ISFIFO(mode) for number, _, _, mode in self.descriptors)

    def may_write_under(self, folder: str) -> bool:
        """A quick test, which holds only for a process that sees the same paths as this one."""
        for number, _, writes, _ in self.descriptors:
            with suppress(OSError):
                if writes and os.readlink(f"/proc/{self.pid}/fd/{number}").startswith(folder):
                    return True
        return os.fsencode(folder) in _read(f"/proc/{self.pid}/maps")

    def shared_mappings(self) -> Iterator[tuple[int, str]]:
        """The inode and base name of each file that it can write through memory. The device given may be another."""
        for line in _read(f"/proc/{self.pid}/maps").splitlines():
            _, access, _, _, inode, *path = line.split(maxsplit=5)
            if path and access[1::2] == b"ws":
                yield int(inode), os.path.basename(os.fsdecode(path[0]))

    @cached_property
    def is_listening(self) -> bool:
        sockets = {b"%d" % inode for _, (_, inode), _, mode in self.descriptors if stat.S_ISSOCK(mode)}

        def rows(table: str) -> Iterator[list[bytes]]:
            return (line.split() for line in _read(f"/proc/{self.pid}/net/{table}").splitlines()[1:])

        return bool(sockets) and (
            any(row[3:4] == [b"00010000"] and row[6] in sockets for row in rows("unix"))
            or any(row[3] == b"0A" and row[9] in sockets for table in ("tcp", "tcp6") for row in rows(table))
        )

    def path(self, name: str) -> str:
        """What the name means in its working folder."""
        with suppress(OSError):
            name = os.path.join(os.readlink(f"/proc/{self.pid}/cwd"), name)
        return os.path.normpath(name)


def descendants(group: int) -> dict[int, Process]:
    """Those that are alive. Where there are no subreapers, those in the group or the session that this leads."""
    if not HAS_PROC:
        return _of_leader(group)
    children = defaultdict[int, list[Process]](list)
    ticks = os.sysconf("SC_CLK_TCK")
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = _fields(f"/proc/{name}/stat")
        if fields and (fields[0] != b"Z" or int(fields[17]) > 1):  # a zombie's other threads may run on
            dying = fields[0] != b"Z" and bool(int(fields[6]) & _EXITING or int(fields[28]) & _SIGKILL_PENDING)
            cpu = sum(map(int, fields[11:15])) / ticks
            children[int(fields[1])].append(Process(int(name), int(fields[1]), int(fields[2]), cpu, dying=dying))
    found = children.pop(os.getpid(), [])
    for process in found:
        found += children.pop(process.pid, [])
    return {process.pid: process for process in found}


def send(processes: Iterable[int], number: int) -> int:
    """Gives how many could be sent the signal."""
    reached = 0
    for pid in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached += 1
    return reached


def _of_leader(leader: int) -> dict[int, Process]:
    import subprocess

    found = {}
    for line in subprocess.check_output(["/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,stat=,args="]).splitlines():
        pid, parent, group, state, *arguments = os.fsdecode(line).split()
        with suppress(OSError):
            if not state.startswith("Z") and leader in (int(group), os.getsid(int(pid))):
                process = found[int(pid)] = Process(int(pid), int(parent), int(group))
                process.arguments, process.is_running = arguments or [""], state[0] in "RU"
    return found


def _fields(path: str) -> list[bytes]:
    return _read(path).rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read()
    return b""


def _list(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []
