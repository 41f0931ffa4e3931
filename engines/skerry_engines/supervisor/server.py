"""A laptop's supervisor. It runs one member after another for the controller, whose socket is its standard input.

A request is a marshalled dict, after four bytes that give its length. It gets two lines in reply: the program's pid,
or 0, and then the member's exit code. SIGTERM stops the member. When the socket closes, all is killed at once.
"""

from __future__ import annotations

import marshal
import os
import sys

from skerry_engines.supervisor import notes
from skerry_engines.supervisor.follow import follow
from skerry_engines.supervisor.launch import CANNOT_START, launch
from skerry_engines.supervisor.mounts import Mounts
from skerry_engines.supervisor.program import Program, Signals
from skerry_engines.supervisor.subreaper import adopt_orphans

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import TypedDict

    class Request(TypedDict):
        member: str
        command: list[str]
        env: dict[str, str]
        island: str
        log: str
        mounts: list[tuple[str, str]]
        """The source and target of each read-only mount."""


def serve() -> None:
    adopt_orphans()
    signals, mounts = Signals(connection=0), Mounts()
    while request := _next_request():
        signals.wait(0)  # one that came between two members is for neither
        code = _run(request, signals, mounts)
        mounts.unmount()  # before the reply, after which the island is renamed
        _reply(code)
    os._exit(0)


def _next_request() -> Request | None:
    """None once the controller has gone. It reads all of the request, since more to read is taken for that."""
    try:
        length = int.from_bytes(sys.stdin.buffer.read(4))
        request: Request = marshal.loads(sys.stdin.buffer.read(length))
    except (ConnectionError, EOFError):
        return None
    return request


def _run(request: Request, signals: Signals, mounts: Mounts) -> int:
    island, member = request["island"], request["member"]
    with open(request["log"], "ab", buffering=0) as log:
        try:
            mounts.mount_read_only(request["mounts"])
            child = launch(request["command"], request["env"], island, member, log=log.fileno())
        except OSError as error:
            notes.write_note(member, notes.CANNOT_START, f"its inputs could not be mounted: {error}", island)
            child = None
        _reply(child.pid if child else 0)
        if child is None:
            return CANNOT_START
        child.returncode = follow(Program(child.pid, island, member, signals, log.fileno()))
        return child.returncode


def _reply(number: int) -> None:
    try:
        os.write(0, b"%d\n" % number)
    except OSError:  # the controller has gone, which the next wait will show
        return
