"""Where a product came from: the instances behind it, and the data from outside that fed them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice

from pydantic import JsonValue

from skerry_engines.scrubbing import HIDDEN, scrub, without_secrets
from skerry_model.compiler.plan import Step
from skerry_model.events import Source
from skerry_model.product import InputLineage, ProductEntry, Provenance, StageLineage
from skerry_model.spec.models import without_controls
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.links import ExpressionContext, applies
from skerry_operator.core.state import State
from skerry_operator.core.views import result_of

_EXAMPLES = 20  # of a stage's runs of places

Origin = tuple[Instance, Step]
"""An instance, and the stage at or below it whose work was used."""


def describe(state: State, product: str, location: str, source: Source) -> ProductEntry:
    state.unarchive()
    submission, tasks = state.submission, _ancestry(state, source)
    spec = without_controls(submission.spec)
    urls = {
        each.url for task in state.instances.values() if task.work for each in task.work.inputs.values() if each.url
    }
    inputs: list[JsonValue] = [each.model_dump(mode="json") for each in _inputs(state, tasks)]
    clean = scrub({"spec": spec, "parameters": state.plan.spec.parameters, "inputs": inputs}, urls)
    by_step = defaultdict(list)
    for task in tasks:
        by_step[task.step].append(task)
    stages = [_summary(state, step, by_step[step]) for step in state.plan.root.walk() if step in by_step]
    return ProductEntry(
        block=submission.name,
        uid=submission.uid,
        run=submission.run,
        name=product,
        location=without_secrets(location),
        parameters=clean["parameters"],
        provenance=Provenance(spec=clean["spec"], stages=stages, inputs=clean["inputs"]),
    )


def _ancestry(state: State, source: Source) -> set[Task]:
    """The tasks whose outputs, results or messages went into the source, however indirectly."""
    pending = [(state.instances[source.instance], state.plan.stages[source.stage])]
    seen, instances = set(pending), set[Instance]()
    while pending:
        for task in _tasks(*pending.pop()):
            for instance in {task, *task.ancestors()} - instances:
                instances.add(instance)
                fresh = set(_origins(state, instance)) - seen
                seen |= fresh
                pending += fresh
    return {instance for instance in instances if isinstance(instance, Task) and instance.work}


def _tasks(instance: Instance, wanted: Step) -> Iterator[Instance]:
    if instance.phase not in ("Succeeded", "Running"):  # a publisher may still run after it has closed its queue
        return
    if instance.work:
        yield instance
    for child in instance.children[-1:] if instance.step.kind == "loop" else instance.children:
        if child.step in wanted.lineage or wanted in child.step.lineage:
            yield from _tasks(child, wanted)


def _origins(state: State, instance: Instance) -> Iterator[Origin]:
    view, step = ExpressionContext(state, instance.place), instance.step
    for source in _sources(state, instance):
        if source.url is None:
            yield state.instances[source.instance], state.plan.stages[source.stage]
    for link in step.links:
        if link.kind == "result" and applies(link, view) and (found := view.find(link)):
            yield found, link.target
    if step.queue_group and (home := state.at(step.queue_group.home, instance.place)):
        heard = set(step.program.subscribes)
        yield from ((home, member) for member in step.queue_group.members if heard & set(member.program.publishes))


def _sources(state: State, instance: Instance) -> Iterator[Source]:
    """What stands behind its inputs, looking through any move from another tier."""
    for source in instance.work.inputs.values() if instance.work else ():
        if source.moves and (folder := source.moves.folder):
            urls = (url for products in state.dependencies.values() for url in products.values())
            yield source.model_copy(update={"url": next((url for url in urls if url.endswith(folder)), folder)})
        else:
            yield source.moves or source


def _summary(state: State, step: Step, tasks: list[Task]) -> StageLineage:
    places = list(islice(_runs(sorted(task.place for task in tasks if task.place)), _EXAMPLES + 1))
    return StageLineage(
        stage=step.stage,
        instances=len(tasks),
        places=places if len(places) <= _EXAMPLES else [*places[:-1], HIDDEN],
        reads=sorted({f"{s.stage}.{s.output}" for task in tasks for s in _sources(state, task) if not s.url}),
        images=sorted({task.image for task in tasks if task.image}),
        kept=sum(task.reused for task in tasks),
        resumed=sum(task.reason == "Resumed" for task in tasks),
        dropped=state.stage_totals[step.stage].phases.get("Dropped", 0),
    )


def _runs(places: list[tuple[int, ...]]) -> Iterator[str]:
    for _, numbered in groupby(enumerate(places), lambda each: (each[1][:-1], each[1][-1] - each[0])):
        first, *rest = (place for _, place in numbered)
        yield ".".join(map(str, first)) + (f"-{rest[-1][-1]}" if rest else "")


def _inputs(state: State, tasks: set[Task]) -> list[InputLineage]:
    staged = {
        s.url: result_of(state.instances[s.instance], state.instances[s.instance].step)
        for task in tasks
        for s in _sources(state, task)
        if s.url
    }
    products = {url: f"{block}/{name}" for block, made in state.dependencies.items() for name, url in made.items()}
    return [
        InputLineage(
            url=url,
            digest=str(result.get("digest", "")) if isinstance(result, dict) else "",
            product=products.get(url),
        )
        for url, result in sorted(staged.items())
    ]
