"""Starts a member's program."""

import subprocess
from collections.abc import Callable

from skerry_engines.supervisor import notes

CANNOT_START = 127


def launch(
    command: list[str],
    env: dict[str, str],
    island: str,
    member: str,
    *,
    log: int | None = None,
    prepare: Callable[[], None] | None = None,
) -> subprocess.Popen[bytes] | None:
    """None if it cannot start, and then the member's note says why.

    `prepare` runs in the child, between fork and exec. Without it the child is made by vfork, which is much quicker.
    """
    try:
        return subprocess.Popen(
            command,
            cwd=island,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=prepare,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        reason = getattr(error, "strerror", error)
        notes.write_note(member, notes.CANNOT_START, f"cannot run {command[0]}: {reason}", island)
        return None
