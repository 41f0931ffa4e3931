"""Reports how the function ended: in the log for people, and in the island for the controller."""

import os
import sys
import traceback
from pathlib import Path

from skerry_engines.errors import EngineError
from skerry_model.engine import OUTCOME_FILE, Outcome

_MESSAGE_LIMIT = 1000


def failure(error: BaseException, sources: dict[str, str], rank: int | None) -> Outcome:
    return Outcome(
        exit_code=exit_code(error),
        exceptions=[base.__name__ for base in type(error).__mro__ if base is not object],
        message=_message(error),
        rank=rank,
        sources=sources,
    )


def exit_code(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code % 256 or 1
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        text = f"The function exited with code {error.code}." if isinstance(error.code, int) else str(error.code)
    elif isinstance(error, EngineError):
        text = str(error)
    else:
        # Unlike str(error), this survives a broken __str__.
        detail = str(traceback.TracebackException(type(error), error, None))
        text = f"{type(error).__name__}: {detail}".removesuffix(": ")
    line = " ".join(text.split()).encode(errors="backslashreplace").decode()
    return line if len(line) <= _MESSAGE_LIMIT else f"{line[: _MESSAGE_LIMIT - 1]}…"


def log_failure(error: BaseException, rank: int | None) -> None:
    """Print the traceback from the user's first frame on, or only the message if the user's code had no part in it."""
    report = traceback.TracebackException.from_exception(error)
    own = f"{Path(__file__).parents[1]}{os.sep}"
    frames = [frame for frame in report.stack if not frame.filename.startswith(own)]
    while frames and _is_machinery(frames[0].filename):
        del frames[0]
    report.stack = traceback.StackSummary.from_list(frames)
    plain = isinstance(error, SystemExit) or (isinstance(error, EngineError) and not frames)
    text = f"{_message(error)}\n" if plain else "".join(report.format())
    # One write, so that ranks do not mix their lines.
    sys.stderr.write(text if rank is None else f"Rank {rank} failed:\n{text}")


def _is_machinery(file: str) -> bool:
    return (
        file.startswith("<frozen importlib")
        or Path(file).name == "contextlib.py"
        or Path(file).parent.name in ("importlib", "asyncio")
    )


def write_outcome(island: Path, outcome: Outcome) -> bool:
    """Leave the outcome in the island, whole or not at all. False if another rank has left its own."""
    path = island / OUTCOME_FILE
    draft = path.with_suffix(f".draft-{os.urandom(8).hex()}")  # several ranks may blame the same one
    draft.write_text(outcome.model_dump_json(), encoding="utf-8")
    if outcome.rank is None:
        draft.replace(path)
        return True
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        return False
    finally:
        draft.unlink()
    return True
