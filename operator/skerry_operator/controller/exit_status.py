"""Collects an attempt's exit status, from its program's exit and the files in its island."""

import re
from dataclasses import replace

from skerry_buffer.entries import printable
from skerry_buffer.storage import Storage
from skerry_engines.supervisor.notes import IDLE_FILE
from skerry_engines.supervisor.program import CUT_SHORT
from skerry_model.engine import IslandConfig
from skerry_model.events import Exit
from skerry_operator.launchers.launcher import MemberExit

_LAST_LINES = 15
_IDLE_LIMIT = 1000  # bytes
_TERMINATED = 143


async def collect_exit(storage: Storage, island: IslandConfig, ended: MemberExit) -> Exit:
    outcome, asked_to_finish = await storage.outcome(island)
    # A stage that is finished is published even if the signal ended it.
    is_finished = ended.code == _TERMINATED and asked_to_finish
    # A command leaves no outcome, and only its pod could have told an error from a kill for memory.
    if ended.unobserved and (outcome.exit_code == ended.code if outcome else ended.code == 0 or is_finished):
        ended = replace(ended, cause="Error" if ended.code else None, message=f"exit code {ended.code}")
    exit = Exit(cause=ended.cause, code=ended.code, passing=ended.passing, machine=ended.machine, image=ended.image)
    if ended.cause in ("Lost", "CannotStart"):
        return exit.model_copy(update={"message": ended.message})

    found: dict[str, object] = {"sources": outcome.sources, "counters": outcome.counters} if outcome else {}
    report = await storage.seal(island, failed=bool(ended.cause), finished=is_finished)
    found |= {"sizes": report.sizes, "seal": report.seal, "result": report.result}
    fault = report.fault or (None if ended.cause else await _never_written(storage, island, report.empty))
    if report.stray:
        ended, found["code"] = replace(ended, message=printable(report.stray)), CUT_SHORT
    if fault and ended.cause is None and not report.is_full:
        return exit.model_copy(update=found | {"cause": "Error", "message": printable(fault)})
    # Many programs fail to notice, and exit 0 with half their output written.
    if ended.cause in (None, "Error") and report.is_full:
        full = f"the buffer is full, so its outputs may be cut short; free some space and rerun ({ended.message})"
        ended, found["cause"] = replace(ended, cause="Error", message=full), "Error"
    if ended.cause:
        message = ended.message
        if outcome and outcome.exit_code:
            rank = "" if outcome.rank is None or outcome.message.startswith("rank ") else f"rank {outcome.rank}: "
            message, found["exceptions"] = f"{message}: {rank}{outcome.message}", outcome.exceptions
        found["message"] = "\n".join([message, *_last_lines(ended.last_lines)])
    return exit.model_copy(update=found)


async def _never_written(storage: Storage, island: IslandConfig, empty: list[str]) -> str | None:
    if empty and (names := (await storage.read_island_file(island, IDLE_FILE, _IDLE_LIMIT)).decode(errors="replace")):
        return (
            f"its output out/{empty[0]} is empty, and the idle process {names} was ended, which might have written it; "
            "wait for that in the program, or give the output `allowEmpty: true`"
        )
    return None


def _last_lines(log: bytes) -> list[str]:
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", "", log.decode(errors="replace"))
    return [f"  {line:.300}" for line in text.splitlines() if line.strip()][-_LAST_LINES:]
