"""The files in an island through which a member's supervisor and the controller communicate."""

import os

FOLDER = ".skerry"
FINISH_FILE = f"{FOLDER}/finish"
"""From the controller: the coming SIGTERM asks for a graceful finish."""
DRAIN_FILE = f"{FOLDER}/drain"
"""From the controller: the first member has succeeded, so the others end as soon as they have finished writing."""
STOPPED_FILE = f"{FOLDER}/stopped"
"""From the first member's supervisor: it has passed on a SIGTERM that was no graceful finish."""
IDLE_FILE = f"{FOLDER}/idle"
"""From a supervisor: the names of idle processes that it has ended, and that were not known to be servers."""

MAIN = "main"
# The reason that a note gives. The first two are shown in the status, and the others say how the member ended.
WAITING_FOR_WRITERS = "WaitingForWriters"
WAITING_FOR_THREADS = "WaitingForThreads"
CANNOT_START = "CannotStart"
CUT_SHORT = "CutShort"
EXITED = "Exited"


def note_file(member: str) -> str:
    """It holds a reason, a newline and a message."""
    return f"{FOLDER}/{member}.note"


def terminated_file(member: str) -> str:
    """From a pod's supervisor, before it passes on a SIGTERM that is no graceful finish."""
    return f"{FOLDER}/{member}.terminated"


def write_note(member: str, reason: str, message: str, island: str = ".") -> None:
    write_file(f"{island}/{note_file(member)}", f"{reason}\n{message}")


def clear_note(member: str, island: str = ".") -> None:
    remove_file(f"{island}/{note_file(member)}")


def remove_file(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        return


def write_file(path: str, text: str) -> None:
    """The buffer may be full, or the island removed. No success rests on a file that is missing."""
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)  # a pool's worker has no such folder
        with open(f"{path}.draft", "wb") as file:
            file.write(os.fsencode(text))
        os.replace(f"{path}.draft", path)
    except OSError:
        return


def exists(path: str) -> bool:
    """A listing, unlike a look for one name, gets past what a network file system has cached."""
    folder, name = os.path.split(path)
    try:
        return name in os.listdir(folder)
    except OSError:
        return False
