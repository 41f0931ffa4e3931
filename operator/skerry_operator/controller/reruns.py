"""Works out what a rerun may keep, from the last run's state and from what is still as it was."""

import functools
import hashlib
from pathlib import Path

from skerry_buffer.integrity import Published
from skerry_buffer.records import RecordFiles
from skerry_buffer.storage import Storage
from skerry_buffer.threads import in_thread
from skerry_model.compiler.plan import DELIVERING, Plan
from skerry_model.events import Kept
from skerry_operator.core.event_effects import published_output
from skerry_operator.core.instances import Task
from skerry_operator.core.outputs import held_by
from skerry_operator.core.reuse import followers, kept_after
from skerry_operator.core.state import State
from skerry_operator.core.views import output_id, producers_of


async def what_to_keep(
    storage: Storage, files: RecordFiles, last: State, plan: Plan, *, check_sources: bool
) -> dict[str, Kept]:
    rerun = plan.spec.rerun
    assert rerun
    forced = followers(plan, rerun.from_) if rerun.from_ else set()

    @functools.cache
    def checksum(path: str) -> str | None:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest() if Path(path).is_file() else None

    def why_stale(name: str, kept: Kept) -> str | None:
        if name in damaged:
            return damaged[name]
        if kept.stage in forced:
            return "it was asked for" if kept.stage == rerun.from_ else f"it follows {rerun.from_}, which was asked for"
        if kept.stage.startswith(DELIVERING):
            return files.why_undelivered(str(kept.result))
        sources = kept.sources if check_sources and not rerun.failed else {}
        changed = next((path for path, before in sources.items() if checksum(path) != before), None)
        return changed and f"its source {Path(changed).name} changed"

    damaged = await _discard_damaged(storage, last)
    await _restore_from_products(storage, last)
    found = await _still_kept(storage, last)
    return await in_thread(
        lambda: {name: kept.model_copy(update={"stale": why_stale(name, kept)}) for name, kept in found.items()}
    )


async def _still_kept(storage: Storage, last: State) -> dict[str, Kept]:
    found = kept_after(last)
    existing = await storage.existing([at for kept in found.values() for at in kept.outputs.values()])
    return {
        name: kept.model_copy(update={"outputs": {key: at for key, at in kept.outputs.items() if at in existing}})
        for name, kept in found.items()
    }


async def _discard_damaged(storage: Storage, last: State) -> dict[str, str]:
    """Checks every output that a rerun could take against its seal. Gives the reason for each task that must run."""
    outputs = {*held_by(last, last.root.walk())}
    for name, kept in (await _still_kept(storage, last)).items():
        outputs |= {Published(name, kept.seal, *each) for each in kept.outputs.items()} if kept.seal else set()
    faults = await storage.discard_damaged(last.names, last.plan, outputs)
    return {each.instance: f"its output {each.output!r} was damaged: {fault}" for each, fault in faults.items()}


async def _restore_from_products(storage: Storage, last: State) -> None:
    """An output that was freed on delivery need not be made again, if its product is in the buffer and intact."""
    for task in last.root.children:
        if isinstance(task, Task) and task.step.delivers and task.phase == "Succeeded" and task.work:
            source, location = task.work.inputs["product"], str(task.result)
            if "://" not in location and not last.storage_of(source.stage, source.output):
                instance, output = last.instances[source.instance], source.output
                parts = [
                    Published(made.id, made.seal, output, published_output(last, made, output).path)
                    for made in producers_of(instance, last.plan.stages[source.stage])
                    if made.seal
                ]
                await storage.restore_from_product(location, output_id(last, instance, source.stage, output), parts)
