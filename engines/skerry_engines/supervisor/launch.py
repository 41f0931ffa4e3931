"""Starts a member's program."""

import os
import subprocess

from skerry_engines.supervisor import notes

CANNOT_START = 127


def launch(
    command: list[str],
    env: dict[str, str],
    island: str,
    member: str,
    *,
    log: int | None = None,
) -> subprocess.Popen[bytes] | None:
    """None if it cannot start, and then the member's note says why."""
    try:
        return subprocess.Popen(
            command,
            cwd=island,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        notes.write_note(member, notes.CANNOT_START, f"cannot run {command[0]}: {reason}", island)
        return None


def first_environment() -> dict[str, str]:
    """As this process got it. Python adds LC_CTYPE to its own."""
    with open("/proc/self/environ", "rb") as file:
        entries = (entry.partition("=") for entry in os.fsdecode(file.read()).split("\0"))
        return {name: value for name, _, value in entries if name}
