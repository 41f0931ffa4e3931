"""Reads the note that a member's supervisor keeps in the island."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skerry_buffer.files import read_regular
from skerry_engines.supervisor import notes
from skerry_operator.launchers.launcher import MemberExit

_LONGEST = 1000
_WAITS = (notes.WAITING_FOR_WRITERS, notes.WAITING_FOR_THREADS)


def read_note(island: Path, member: str) -> tuple[str, str]:
    """Its reason and its message. Both are empty if there is none."""
    content = None
    with suppress(OSError):
        if notes.exists(str(island / notes.note_file(member))):
            content = read_regular(island, notes.note_file(member), _LONGEST)
    reason, _, message = (content or b"").decode(errors="replace").partition("\n")
    return reason, message


def read_wait(island: Path, member: str) -> tuple[str, str] | None:
    """What the member waits for, if its program has ended."""
    note = read_note(island, member)
    return note if note[0] in _WAITS else None


def was_terminated(island: Path, member: str) -> bool:
    """Whether its pod has had a SIGTERM that was no graceful finish."""
    return notes.exists(str(island / notes.terminated_file(member)))


def explained(ended: MemberExit, island: Path, member: str) -> MemberExit:
    """The exit, with what the supervisor has to say of a failure."""
    reason, message = read_note(island, member) if ended.cause else ("", "")
    if reason == notes.CANNOT_START and ended.cause == "Error":
        return replace(ended, cause="CannotStart", code=None, message=message)
    if reason == notes.CUT_SHORT and ended.cause == "Error":
        return replace(ended, message=message, cut_short=True)
    if reason in (notes.CUT_SHORT, *_WAITS):
        return replace(ended, message=f"{ended.message}: {message}", cut_short=True)
    return ended


def unobserved_exit(message: str, island: Path, member: str) -> MemberExit:
    """The exit of a member whose exit was not observed. Its note says whether it completed cleanly."""
    reason, code = read_note(island, member)
    if reason == notes.EXITED and code.isdecimal():
        return MemberExit("Lost", int(code), message, unobserved=True)
    return explained(MemberExit("Lost", message=message), island, member)
