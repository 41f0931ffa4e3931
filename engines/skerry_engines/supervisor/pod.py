"""A pod's first process. The container ends with it, so it stays until the program's writers have finished."""

import os
import signal

from skerry_engines.supervisor import notes
from skerry_engines.supervisor.follow import follow
from skerry_engines.supervisor.launch import CANNOT_START, first_environment, launch
from skerry_engines.supervisor.program import Program, Signals

_PASSED_ON = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


def supervise(member: str, command: list[str]) -> int:
    signals, island = Signals(_PASSED_ON), os.getcwd()
    if os.getpid() != 1:  # the pod's containers share their processes
        from skerry_engines.supervisor.subreaper import adopt_orphans

        adopt_orphans()
    notes.clear_note(member)
    notes.remove_file(terminated := f"{island}/{notes.terminated_file(member)}")
    if (child := launch(command, first_environment(), island, member)) is None:
        return CANNOT_START
    program = Program(child.pid, island, member, signals, to_group=False)
    program.on_stop = lambda: notes.write_file(terminated, "")
    child.returncode = code = follow(program)
    if code == program.code and not program.stopped:  # for an operator that finds the pod gone
        notes.write_note(member, notes.EXITED, str(code), island)
    return code
