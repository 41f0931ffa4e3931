"""Follows a program until it ends, and then has `cleanup` deal with the processes that it left running."""

import signal

from skerry_engines.supervisor import notes
from skerry_engines.supervisor.program import Program

_DRAIN_POLL = 0.05  # seconds


def follow(program: Program) -> int:
    """Returns the exit code, once no process of the program is left."""
    serves = program.member != notes.MAIN
    left = program.reap()
    while program.code is None and not program.must_kill:
        if serves and notes.exists(f"{program.island}/{notes.DRAIN_FILE}"):
            break
        left = program.wait(_DRAIN_POLL if serves else None)
    code = program.code
    if code is None or left:
        from skerry_engines.supervisor.cleanup import clean_up

        code = clean_up(program)
    return 128 + signal.SIGTERM if program.stopped and code == 0 else code
