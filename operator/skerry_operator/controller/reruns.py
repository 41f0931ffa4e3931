"""Works out what a rerun may keep, from the last run's state and from what is still as it was."""

import functools
import hashlib
from contextlib import suppress
from pathlib import Path

from skerry_buffer import Buffer, BufferFault
from skerry_buffer.imports import Intake
from skerry_buffer.seals import SealedOutput
from skerry_model.compiler.plan import DELIVERING, Plan
from skerry_model.events import Kept
from skerry_operator.controller.catalogue import why_undelivered
from skerry_operator.controller.integrity import sealed
from skerry_operator.controller.rescue import is_kept
from skerry_operator.core.event_effects import published_folder
from skerry_operator.core.instances import Task
from skerry_operator.core.outputs import Published, held_by
from skerry_operator.core.reuse import followers, kept_after
from skerry_operator.core.state import State
from skerry_operator.core.views import folder_of, producers_of


def what_to_keep(buffer: Buffer, last: State, plan: Plan) -> dict[str, Kept]:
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
            return why_undelivered(buffer, str(kept.result))
        # In a pod the source is part of the image.
        sources = {} if buffer.mounted or rerun.failed else kept.sources
        changed = next((path for path, before in sources.items() if checksum(path) != before), None)
        return changed and f"its source {Path(changed).name} changed"

    def exists(folder: str) -> bool:
        return (buffer.root / folder).is_dir()

    damaged = _remove_damaged(buffer, last, kept_after(last, exists))
    _take_back_products(buffer, last)
    found = kept_after(last, exists)
    return {name: kept.model_copy(update={"stale": why_stale(name, kept)}) for name, kept in found.items()}


def _remove_damaged(buffer: Buffer, last: State, found: dict[str, Kept]) -> dict[str, str]:
    """Checks every output that a rerun could take against its seal. Gives the reason for each task that must run."""
    outputs = {*held_by(last, last.root.walk())}
    for name, kept in found.items():
        outputs |= {Published(name, kept.seal, *each) for each in kept.outputs.items()} if kept.seal else set()
    damaged = {}
    for output in sorted(outputs, key=lambda each: each.folder):
        if fault := sealed(buffer, output).fault():
            damaged[output.instance] = f"its output {output.output!r} was damaged: {fault}"
            if is_kept(last.plan, found[output.instance].stage, output.output):
                buffer.rescue(output.folder, f"{last.names.rescued_as(output.folder)}~damaged")
            buffer.discard(output.folder)
    return damaged


def _take_back_products(buffer: Buffer, last: State) -> None:
    """An output that was freed on delivery need not be made again, if its product is in the buffer and intact."""
    for task in last.root.children:
        if (
            isinstance(task, Task)
            and task.step.delivers
            and task.phase == "Succeeded"
            and task.work
            and "://" not in str(task.result)
        ):
            source, product = task.work.inputs["product"], buffer.root / str(task.result)
            folder = folder_of(last, last.instances[source.instance], source.stage, source.output)
            draft = f"{last.names.folder}/islands/product"
            with suppress(OSError, ValueError, BufferFault):  # then it is made again after all
                in_buffer = product.stat().st_dev == buffer.root.stat().st_dev
                own_claim = last.storage_of(source.stage, source.output)
                if in_buffer and not own_claim and not (buffer.root / folder).exists():
                    buffer.discard(draft)
                    buffer.make_folder(draft)
                    try:
                        Intake(buffer).bring(product, buffer.root / draft)
                        buffer.move(draft, folder)
                    finally:
                        buffer.discard(draft)
                    for made in producers_of(last.instances[source.instance], last.plan.stages[source.stage]):
                        if made.seal:
                            at = published_folder(last, made, source.output)
                            SealedOutput(buffer, made.seal, source.output, at).seal()
