"""Collects an attempt's exit status, from its program's exit and the files in its island."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from skerry_buffer import BufferFault
from skerry_buffer.entries import printable
from skerry_buffer.islands import Island
from skerry_buffer.seals import Seal
from skerry_engines.supervisor.program import CUT_SHORT
from skerry_model.engine import FINISH_FILE
from skerry_model.events import Exit
from skerry_operator.launchers.launcher import Ending
from skerry_operator.launchers.member_notes import ended_while_idle

_LAST_LINES = 15
_TERMINATED = 143


def examine(island: Island, ending: Ending) -> Exit:
    outcome = island.outcome()
    # A stage that is finished is published even if the signal ended it.
    is_finished = ending.code == _TERMINATED and os.path.lexists(island.path / FINISH_FILE)
    # A command leaves no outcome, and only its pod could have told an error from a kill for memory.
    if ending.vanished and (outcome.exit_code == ending.code if outcome else ending.code == 0 or is_finished):
        ending = replace(ending, cause="Error" if ending.code else None, message=f"exit code {ending.code}")
    exit = Exit(
        cause=ending.cause, code=ending.code, passing=ending.passing, machine=ending.machine, image=ending.image
    )
    if ending.cause in ("Lost", "CannotStart"):
        return exit.model_copy(update={"message": ending.message})

    found: dict[str, object] = {"sources": outcome.sources, "counters": outcome.counters} if outcome else {}
    try:
        seals, fault = island.seal()
        sizes = {name: seal.size for name, seal in seals.items()}
        found["sizes"] = sizes | {name: claim.size for name, claim in island.config.claims.items()}
        if seals.keys() == set(island.config.outputs):
            found["seal"] = island.config.seal
        found["result"] = island.result()
        fault = fault or (None if ending.cause else island.misplaced(seals) or _never_written(island, seals))
        if is_finished and (stray := fault or island.misplaced(seals)):
            ending = replace(ending, message=printable(stray))
            found["code"] = CUT_SHORT
    except (BufferFault, OSError) as error:
        fault = str(error)
    if fault and ending.cause is None and not island.is_full():
        return exit.model_copy(update=found | {"cause": "Error", "message": printable(fault)})
    # Many programs fail to notice, and exit 0 with half their output written.
    if ending.cause in (None, "Error") and (island.config.outputs or fault) and island.is_full():
        full = f"the buffer is full, so its outputs may be cut short; make room and rerun ({ending.message})"
        ending, found["cause"] = replace(ending, cause="Error", message=full), "Error"
    if ending.cause:
        message = ending.message
        if outcome and outcome.exit_code:
            rank = "" if outcome.rank is None or outcome.message.startswith("rank ") else f"rank {outcome.rank}: "
            message, found["exceptions"] = f"{message}: {rank}{outcome.message}", outcome.exceptions
        found["message"] = "\n".join([message, *_last_lines(ending.last_lines)])
    return exit.model_copy(update=found)


def _never_written(island: Island, seals: Mapping[str, Seal]) -> str | None:
    if (empty := island.empty_outputs(seals)) and (names := ended_while_idle(island.path)):
        return (
            f"its output out/{empty[0]} is empty, and the idle process {names} was ended, which might have written it; "
            "wait for that in the program, or give the output `allowEmpty: true`"
        )
    return None


def _last_lines(log: bytes) -> list[str]:
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", "", log.decode(errors="replace"))
    return [f"  {line:.300}" for line in text.splitlines() if line.strip()][-_LAST_LINES:]
