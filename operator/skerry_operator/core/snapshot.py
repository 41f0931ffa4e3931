"""A state as one event, so that recovery need not read the history behind it."""

import functools
from dataclasses import dataclass, fields

from pydantic import TypeAdapter

from skerry_model.events import Kept, Restored
from skerry_operator.core.state import Facts, Node, State, Tally

_FACTS = [field.name for field in fields(Facts)]


@dataclass
class _Snapshot:
    nodes: dict[str, Facts]
    errands: list[str]
    tallies: dict[str, Tally]
    kept: dict[str, Kept]
    dependencies: dict[str, dict[str, str]]
    catches: dict[str, bool]


@functools.cache
def _adapter() -> TypeAdapter[_Snapshot]:
    return TypeAdapter(_Snapshot)


def snapshot(state: State, now: float) -> Restored:
    errands = [node.id for node in state.errands]
    whole = _Snapshot(dict(state.nodes), errands, state.tallies, state.kept, state.dependencies, state.catches)
    data = _adapter().dump_python(whole, mode="json", exclude_defaults=True, by_alias=True)
    return Restored(at=now, submission=state.submission, state=data)


def restore(event: Restored) -> State:
    saved = _adapter().validate_python(event.state)
    state = State(event.submission)

    def fill(node: Node) -> None:
        facts = saved.nodes[node.id]
        for index in range(len(facts.items or ()) + facts.iterations):
            state.grow(node.step.children[0], (*node.place, index), node)
        for name in _FACTS:
            setattr(node, name, getattr(facts, name))
        if node.work and not node.ended:
            state.busy[node.step.stage][node] = None
        for child in node.children:
            fill(child)

    fill(state.root)
    for name in saved.errands:
        fill(state.errand(name))
    state.tallies.clear()
    state.tallies.update(saved.tallies)
    state.kept, state.dependencies, state.catches = saved.kept, saved.dependencies, saved.catches
    return state
