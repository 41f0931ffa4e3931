"""Works out what a rerun may keep, from the last run's state and from what is still as it was."""

import functools
import hashlib
from pathlib import Path

from skerry_buffer import Buffer
from skerry_model.events import Kept
from skerry_model.plan import Plan
from skerry_operator.core.reuse import followers, kept_after
from skerry_operator.core.state import State


def what_to_keep(buffer: Buffer, last: State, plan: Plan) -> dict[str, Kept]:
    rerun = plan.spec.rerun
    assert rerun
    forced = followers(plan, rerun.from_) if rerun.from_ else set()

    @functools.cache
    def checksum(path: str) -> str | None:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest() if Path(path).is_file() else None

    def why_stale(kept: Kept) -> str | None:
        if kept.stage in forced:
            return "it was asked for" if kept.stage == rerun.from_ else f"it follows {rerun.from_}, which was asked for"
        if kept.stage.startswith("deliver~"):
            return (
                None
                if "://" in str(kept.result) or (buffer.root / str(kept.result)).exists()
                else "its product is gone"
            )
        if not all((buffer.root / folder).is_dir() for folder in kept.outputs.values()):
            return "its output is no longer in the buffer"
        # In a pod the source is part of the image.
        sources = {} if buffer.mounted or rerun.failed else kept.sources
        changed = next((path for path, before in sources.items() if checksum(path) != before), None)
        return changed and f"its source {Path(changed).name} changed"

    return {name: kept.model_copy(update={"stale": why_stale(kept)}) for name, kept in kept_after(last).items()}
