"""What a block's earlier runs say about its stages."""

from collections import Counter, defaultdict
from statistics import fmean

from skerry_model.record import Record, Stored
from skerry_operator.core.state import Instance, State

_STAGES = 500
_OUTPUTS = 4  # of each stage, the largest


class Past(Record):
    """A stage as it last ran. The figures are means over its instances."""

    seconds: float | None = None
    sizes: dict[str, int] = {}
    width: int | None = None
    iterations: int | None = None


class History(Stored):
    stages: dict[str, Past] = {}


def remember(state: State, earlier: History) -> History:
    """A stage that did not run this time keeps its earlier figures, and one that the block no longer has is dropped."""
    instances: defaultdict[str, list[Instance]] = defaultdict(list)
    for instance in state.instances.values():
        if instance.parent and instance.phase == "Succeeded" and not instance.reused:
            instances[instance.step.stage].append(instance)
    stages = {}
    for stage in dict.fromkeys(step.stage for step in state.plan.root.walk()):
        if (past := earlier.stages.get(stage, Past()).model_copy(update=_figures(instances[stage]))) != Past():
            stages[stage] = past
    longest = sorted(stages, key=lambda stage: -(stages[stage].seconds or float("inf")))[:_STAGES]
    return History(stages={stage: stages[stage] for stage in longest})


def _figures(instances: list[Instance]) -> dict[str, object]:
    figures: dict[str, object] = {}
    if tasks := [instance for instance in instances if instance.ran_for is not None]:
        sizes = Counter[str]()
        for task in tasks:
            sizes.update(task.sizes)
        figures["seconds"] = round(fmean(task.ran_for or 0 for task in tasks), 3)
        figures["sizes"] = {output: size // len(tasks) for output, size in sizes.most_common(_OUTPUTS)}
    for name, kind in (("width", "fan"), ("iterations", "loop")):
        if counts := [
            instance.iterations or len(instance.children) for instance in instances if instance.step.kind == kind
        ]:
            figures[name] = round(fmean(counts))
    return figures
