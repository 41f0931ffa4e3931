"""Irreplaceable data is never deleted with its run. It becomes an import, for the user to decide on."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from skerry_buffer.buffer import Buffer
from skerry_buffer.files import linked_copy
from skerry_buffer.integrity import Published, sealed
from skerry_buffer.islands import OWNER
from skerry_buffer.layout import KeptId, RunId, file_name
from skerry_model.compiler.plan import Plan
from skerry_model.engine import LOST_SUFFIX


def rescue(buffer: Buffer, plan: Plan, names: RunId, runs: Sequence[int], *, unpublished: bool) -> None:
    """Takes the `keep` outputs that these runs published, and if asked those of attempts that have not succeeded."""
    if unpublished:
        for marker in (buffer.root / names.block_folder).glob(f"keep/*/*{OWNER}"):
            marker.unlink()
        buffer.rescue(f"{names.block_folder}/keep", f"{names.rescued}/unpublished")
    _rescue_from_islands(buffer, plan, names, runs)
    for folder in _published(buffer, names, runs, _kept_outputs(plan)):
        buffer.rescue(folder, names.rescued_as(folder))


def carry_over(buffer: Buffer, plan: Plan, names: RunId, succeeded: Container[str]) -> None:
    """For a run whose history was lost: puts `keep` data where a rerun's attempts will start with it."""
    run = buffer.root / names.folder

    def set_aside(folder: Path, aside: str) -> None:
        if not (buffer.root / aside).exists():
            buffer.move(str(folder.relative_to(buffer.root)), aside + LOST_SUFFIX, durably=True)

    for task, name in plan.root.outputs():
        if not task.program.outputs[name].keep:
            continue
        for folder in [*run.glob(f"islands/*/out/{name}"), *run.glob(f"islands/~pools/*/*/out/{name}")]:
            set_aside(folder, f"{names.block_folder}/keep/{folder.parents[1].name.rpartition('@')[0]}/{name}")
        published = run / "data" / file_name(f"{task.stage}.{name}")
        in_loop = any(step.kind == "loop" for step in task.lineage)  # where a folder's path does not name its instance
        for folder in () if in_loop else list(run.glob("/".join(["data", published.name, *"*" * task.depth]))):
            instance = ".".join([task.stage, *folder.relative_to(published).parts])
            if instance not in succeeded:
                set_aside(folder, KeptId(names, instance, name).path)


def _rescue_from_islands(buffer: Buffer, plan: Plan, names: RunId, runs: Sequence[int]) -> None:
    """A run leaves islands only if its record was lost. Outputs are matched by name, whichever stage wrote them."""
    outputs = {name for task, name in plan.root.outputs() if task.program.outputs[name].keep}
    for run, name, pattern in product(runs, outputs, ("*", "~pools/*/*")):
        for folder in list((buffer.root / names.block_folder).glob(f"{run}/islands/{pattern}/out/{name}")):
            destination = f"{names.rescued}/run-{run}/{folder.parents[1].name}.{name}"
            buffer.rescue(str(folder.relative_to(buffer.root)), destination)


def rescue_unrecorded(buffer: Buffer, names: RunId) -> None:
    """Takes all of any run after this one. With no spec on record, any part of it may be `keep` data."""
    for folder in run_folders(buffer.root / names.block_folder):
        if int(folder.name) > names.run and any((folder / each).exists() for each in ("islands", "data")):
            buffer.rescue(f"{names.block_folder}/{folder.name}", f"{names.rescued}/run-{folder.name}~unrecorded")
    if not names.run:
        buffer.rescue(f"{names.block_folder}/keep", f"{names.rescued}/unpublished")


def run_folders(block_folder: Path) -> list[Path]:
    return sorted((each for each in block_folder.glob("*") if each.name.isdecimal()), key=lambda each: int(each.name))


def rescue_no_longer_kept(buffer: Buffer, before: Plan, after: Plan, names: RunId) -> None:
    """For a rerun whose spec drops a `keep`. The output also stays where it is, since it may be reused."""
    for folder in _published(buffer, names, range(1, names.run + 1), _kept_outputs(before) - _kept_outputs(after)):
        buffer.copy(folder, buffer.free_name(names.rescued_as(folder)), linked_copy)


def rescue_notes(buffer: Buffer, names: RunId) -> list[str]:
    """Status notes on what was rescued from this block, or from an earlier one of its name."""
    start = buffer.root / names.rescued.removesuffix(names.block_id)
    found = [*start.parent.glob(start.name + "[0-9a-f]" * len(names.block_id))]
    where = found[0] if len(found) == 1 else f"{start}*"
    return [f"`keep` data of this or an earlier run was set aside in {where}"] if found else []


def discard_damaged(buffer: Buffer, names: RunId, plan: Plan, outputs: Iterable[Published]) -> dict[Published, str]:
    faults, kept = {}, _kept_outputs(plan)
    for output in sorted(outputs, key=lambda each: each.folder):
        if fault := sealed(buffer, output).fault():
            faults[output] = fault
            if output.folder.removeprefix(f"{names.block_folder}/").split("/")[2].partition("@")[0] in kept:
                buffer.rescue(output.folder, f"{names.rescued_as(output.folder)}~damaged")
            buffer.discard(output.folder)
    return faults


def _kept_outputs(plan: Plan) -> set[str]:
    return {file_name(f"{task.stage}.{name}") for task, name in plan.root.outputs() if task.program.outputs[name].keep}


def _published(buffer: Buffer, names: RunId, runs: Iterable[int], outputs: set[str]) -> Iterator[str]:
    for run in runs if outputs else ():
        for folder in (buffer.root / names.block_folder).glob(f"{run}/data/*"):
            if folder.name.partition("@")[0] in outputs:
                yield f"{names.block_folder}/{run}/data/{folder.name}"
