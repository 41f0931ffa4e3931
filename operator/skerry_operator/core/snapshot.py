"""A state as one event, so that recovery need not read the history behind it."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any, cast

from pydantic import Field, TypeAdapter

from skerry_model.events import Kept, Restored
from skerry_operator.core.instances import Group, dump_instances
from skerry_operator.core.state import StageTotals, State


@dataclass
class _Snapshot:
    instances: Annotated[dict[str, Any], Field(alias="nodes")]
    input_tasks: Annotated[list[str], Field(alias="errands")]
    stage_totals: Annotated[dict[str, StageTotals], Field(alias="tallies")]
    kept: dict[str, Kept]
    dependencies: dict[str, dict[str, str]]
    catches: dict[str, bool]


@functools.cache
def _adapter() -> TypeAdapter[_Snapshot]:
    return TypeAdapter(_Snapshot)


def snapshot(state: State, now: float) -> Restored:
    state.archive()
    input_tasks = [instance.id for instance in state.input_tasks]
    whole = _Snapshot({}, input_tasks, state.stage_totals, state.kept, state.dependencies, state.catches)
    data = _adapter().dump_python(whole, mode="json", exclude_defaults=True, by_alias=True)
    data["nodes"] = dump_instances(state.instances.values())
    return Restored(at=now, submission=state.submission, state=data)


def restore(event: Restored) -> State:
    saved = _adapter().validate_python(event.state)
    state = State(event.submission)
    state.root = cast(Group, state.load(saved.instances, state.plan.root, (), None))
    for name in saved.input_tasks:
        state.add_input_task(name, saved.instances)
    state.stage_totals.clear()
    state.stage_totals.update(saved.stage_totals)
    state.kept, state.dependencies, state.catches = saved.kept, saved.dependencies, saved.catches
    return state
