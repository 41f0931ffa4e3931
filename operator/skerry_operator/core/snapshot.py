"""A state as one event, so that recovery need not read the history behind it."""

import functools
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from skerry_model.events import Kept, Restored
from skerry_operator.core.facts import Facts
from skerry_operator.core.state import State, Tally


@dataclass
class _Snapshot:
    instances: Annotated[dict[str, Facts], Field(alias="nodes")]
    errands: list[str]
    tallies: dict[str, Tally]
    kept: dict[str, Kept]
    dependencies: dict[str, dict[str, str]]
    catches: dict[str, bool]


@functools.cache
def _adapter() -> TypeAdapter[_Snapshot]:
    return TypeAdapter(_Snapshot)


def snapshot(state: State, now: float) -> Restored:
    state.shelve()
    errands = [instance.id for instance in state.errands]
    whole = _Snapshot(dict(state.instances), errands, state.tallies, state.kept, state.dependencies, state.catches)
    data = _adapter().dump_python(whole, mode="json", exclude_defaults=True, by_alias=True)
    return Restored(at=now, submission=state.submission, state=data)


def restore(event: Restored) -> State:
    saved = _adapter().validate_python(event.state)
    state = State(event.submission)
    state.fill(state.root, saved.instances)
    for name in saved.errands:
        state.fill(state.errand(name), saved.instances)
    state.tallies.clear()
    state.tallies.update(saved.tallies)
    state.kept, state.dependencies, state.catches = saved.kept, saved.dependencies, saved.catches
    return state
