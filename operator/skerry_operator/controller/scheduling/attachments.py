"""Where storage lets a task run: beside node-local data, and with all other users of a ReadWriteOnce claim."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice

from skerry_operator.core.state import Instance, State
from skerry_operator.scheduler.machines import ANYWHERE, covers
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.requests import Part, Request, Shape

_Claim = tuple[str, str]  # the task that wrote it, and the output


def tie_to_storage(state: State, task: Instance, part: Part) -> Part | str:
    """The part as its node-local inputs and its one-node outputs constrain it, or why it can never run."""
    kinds = (state.storage_of(task.step.stage, output) for output in task.step.program.outputs)
    if any(kind and (kind.node_local or kind.access_mode == "ReadWriteOnce") for kind in kinds):
        part = part.bundled()
    sources = task.work.inputs.values() if task.work else ()
    if len(ties := sorted({machine for source in sources if (machine := state.holder_of(source))})) > 1:
        return f"its inputs are tied to different nodes, {' and '.join(ties[:2])}; give them shared storage"
    return replace(part, tied_to=ties[0]) if ties else part


class Attachments:
    """Keeps all that read a ReadWriteOnce claim at one time on one machine. Between them, its disk can move."""

    def __init__(self, state: State | None, occupancy: Occupancy) -> None:
        self._state, self._occupancy = state, occupancy
        self._readers: defaultdict[_Claim, dict[str, str]] = defaultdict(dict)
        """The machines of the tasks that run, or wait in the scheduler's queue."""
        self._attached: dict[str, tuple[str, list[_Claim]]] = {}
        self.bound: dict[Request, Shape] = {}
        """The requests that `bind` has changed, and their shapes before that."""

    def bind(self, request: Request) -> bool:
        """Ties the request's readers to their machines. False if it must wait until other readers have ended."""
        parts, names = list(request.shape), request.engines
        for index, (name, part) in enumerate(zip(names, request.shape, strict=True)):
            if not (claims := self._claims_of(name)):
                continue
            # A claim's readers all share a machine, so one that is not of this request can stand for the rest.
            readers = dict(
                each for claim in claims for each in islice(self._readers.get(claim, {}).items(), len(names))
            )
            taken = set(readers.values())
            suits = len(taken) == 1 and self._is_ready(min(taken)) and self._can_hold(min(taken), part)
            if not suits and readers.keys() - names:
                self.detach(*names)
                return False
            machine = min(taken) if taken else part.tied_to or self._choose(claims, part)
            parts[index] = replace(part, tied_to=part.tied_to or machine) if machine else part.bundled()
            self.attach(name, machine)
        if any(name in self._attached for name in names):
            self.bound[request], request.shape = request.shape, tuple(parts)
        return True

    def unbind(self, request: Request) -> None:
        if request in self.bound:
            request.shape = self.bound.pop(request)
            self.detach(*request.engines)

    def is_stranded(self, request: Request) -> bool:
        """Whether it was bound to a machine that takes nothing now."""
        return not all(self._is_ready(self._attached[name][0]) for name in request.engines if name in self._attached)

    def attach(self, name: str, machine: str) -> None:
        if claims := self._claims_of(name):
            self._attached[name] = machine, claims
        for claim in claims:
            self._readers[claim][name] = machine

    def detach(self, *names: str) -> None:
        for name in filter(self._attached.__contains__, names):
            for claim in self._attached.pop(name)[1]:
                del self._readers[claim][name]
                if not self._readers[claim]:
                    del self._readers[claim]

    def _claims_of(self, name: str) -> list[_Claim]:
        state, claims = self._state, dict[_Claim, None]()
        if state is None or (task := state.instances.get(name)) is None or task.work is None:
            return []
        for source in task.work.inputs.values():
            kind = state.storage_of(source.stage, source.output)
            if kind and kind.access_mode == "ReadWriteOnce" and not kind.node_local:
                writers = (each for each in state.instances[source.instance].walk() if each.step.stage == source.stage)
                claims |= {(each.id, source.output): None for each in writers if each.work}
        return list(claims)

    def _choose(self, claims: list[_Claim], part: Part) -> str:
        """One where it fits now, and if possible a writer's, where the disk may still be attached."""
        assert self._state
        writers = {instance.machine for name, _ in claims if (instance := self._state.instances.get(name))}
        need = part.times(part.count)

        def merit(machine: str) -> tuple[bool, bool, bool]:
            return self._is_ready(machine), covers(self._occupancy.free(machine), need), machine in writers

        able = (machine for machine in self._occupancy.candidates(part, now=False) if self._can_hold(machine, part))
        return max(able, key=merit, default=ANYWHERE)

    def _is_ready(self, machine: str) -> bool:
        return machine in self._occupancy.machines and self._occupancy.machines[machine].ready

    def _can_hold(self, machine: str, part: Part) -> bool:
        occupancy = self._occupancy
        return machine in occupancy.suited(part) and covers(occupancy.capacity(machine), part.times(part.count))
