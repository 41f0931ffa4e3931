"""Data that cannot be had again is never deleted with its run. It becomes an import, for the user to decide on."""

from collections.abc import Iterable

from skerry_buffer import IMPORTS, Buffer
from skerry_model.plan import Plan
from skerry_operator.core.names import RunNames, file_name

RESCUED = f"{IMPORTS}/rescued"


def rescue(buffer: Buffer, plan: Plan, names: RunNames, runs: Iterable[int], *, unpublished: bool) -> None:
    """Takes the `keep` outputs that these runs published, and if asked those that wait for another attempt."""
    kept = {file_name(f"{task.stage}.{name}") for task, name in plan.root.outputs() if task.program.outputs[name].keep}
    haven = f"{RESCUED}/{names.block_folder.rpartition('/')[2]}"
    moves = {f"{names.block_folder}/keep": f"{haven}/unpublished"} if unpublished else {}
    for run in runs if kept else ():
        for folder in (buffer.root / names.block_folder).glob(f"{run}/data/*"):
            if folder.name.partition("@")[0] in kept:
                moves[f"{names.block_folder}/{run}/data/{folder.name}"] = f"{haven}/run-{run}/{folder.name}"
    for source, destination in moves.items():
        if any(path.is_file() for path in (buffer.root / source).rglob("*")):
            buffer.move(source, destination)
