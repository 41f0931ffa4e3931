"""A laptop's supervisor. It runs one member after another for the controller, whose socket is its standard input.

A request is a marshalled dict, after four bytes that give its length. It gets two lines in reply: the program's pid,
or 0, and then the member's exit code. SIGTERM stops the member. When the socket closes, all is killed at once.
"""

from __future__ import annotations

import marshal
import os
import sys

from skerry_engines.supervisor.launch import CANNOT_START, launch
from skerry_engines.supervisor.mounts import mount_read_only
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
    signals = Signals(connection=0)
    while length := int.from_bytes(sys.stdin.buffer.read(4)):
        signals.wait(0)  # one that came between two members is for neither
        _reply(_run(marshal.loads(sys.stdin.buffer.read(length)), signals))
    os._exit(0)


def _run(request: Request, signals: Signals) -> int:
    island, member = request["island"], request["member"]
    with open(request["log"], "ab", buffering=0) as log:
        prepare = (lambda: _mount(request["mounts"])) if request["mounts"] else None
        child = launch(request["command"], request["env"], island, member, log=log.fileno(), prepare=prepare)
        _reply(child.pid if child else 0)
        if child is None:
            return CANNOT_START
        child.returncode = Program(child.pid, island, member, signals, log.fileno()).follow()
        return child.returncode


def _mount(mounts: list[tuple[str, str]]) -> None:
    try:
        mount_read_only(mounts)
    except OSError as error:  # the parent learns only that this failed
        os.write(2, os.fsencode(f"skerry: its inputs could not be mounted: {error}\n"))
        raise


def _reply(number: int) -> None:
    try:
        os.write(0, b"%d\n" % number)
    except OSError:  # the controller has gone, which the next wait will show
        return
