"""Keeps all that read a ReadWriteOnce claim at one time on one machine. Between them, its disk can move."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice

from skerry_operator.core.state import State
from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import ANYWHERE, covers
from skerry_operator.scheduler.needs import Part, Shape
from skerry_operator.scheduler.waiting import Entry

_Claim = tuple[str, str]  # the task that wrote it, and the output


class Attachments:
    def __init__(self, state: State | None) -> None:
        self._state = state
        self._readers: defaultdict[_Claim, dict[str, str]] = defaultdict(dict)
        """The machines of the tasks that run, or wait in the scheduler's line."""
        self._attached: dict[str, list[_Claim]] = {}
        self._as_asked: dict[Entry, Shape] = {}

    @property
    def has_bound(self) -> bool:
        return bool(self._as_asked)

    def bind(self, entry: Entry, fleet: Fleet) -> bool:
        """Ties the request's readers to their machines. False if it must wait until other readers have ended."""
        parts, names = list(entry.shape), list(entry.request.engines)
        for index, name in enumerate(names):
            if not (claims := self._claims_of(name)):
                continue
            part = parts[index]
            # A claim's readers all share a machine, so one that is not of this request can stand for the rest.
            readers = dict(
                each for claim in claims for each in islice(self._readers.get(claim, {}).items(), len(names))
            )
            taken = set(readers.values())
            suits = len(taken) == 1 and _is_ready(min(taken), fleet) and _can_hold(min(taken), part, fleet)
            if not suits and readers.keys() - names:
                for each in names:
                    self.detach(each)
                return False
            machine = min(taken) if taken else part.tied_to or self._choose(claims, part, fleet)
            parts[index] = replace(part, tied_to=part.tied_to or machine) if machine else part.bundled()
            self.attach(name, machine)
        if any(name in self._attached for name in names):
            self._as_asked[entry], entry.shape = entry.shape, tuple(parts)
        return True

    def unbind(self, entry: Entry) -> None:
        if entry in self._as_asked:
            entry.shape = self._as_asked.pop(entry)
            for name in entry.request.engines:
                self.detach(name)

    def stranded(self, fleet: Fleet) -> list[Entry]:
        """The requests in line that were bound to a machine that takes nothing now."""
        return [
            entry
            for entry in self._as_asked
            if entry.lane and not all(_is_ready(machine, fleet) for machine in self._machines_of(entry))
        ]

    def attach(self, name: str, machine: str) -> None:
        if claims := self._claims_of(name):
            self._attached[name] = claims
        for claim in claims:
            self._readers[claim][name] = machine

    def detach(self, name: str) -> None:
        for claim in self._attached.pop(name, ()):
            del self._readers[claim][name]
            if not self._readers[claim]:
                del self._readers[claim]

    def _machines_of(self, entry: Entry) -> list[str]:
        names = (name for name in entry.request.engines if name in self._attached)
        return [self._readers[self._attached[name][0]][name] for name in names]

    def _claims_of(self, name: str) -> list[_Claim]:
        state, claims = self._state, dict[_Claim, None]()
        if state is None or (task := state.instances.get(name)) is None or task.work is None:
            return []
        for source in task.work.inputs.values():
            kind = state.storage_of(source.stage, source.output)
            if kind and kind.access_mode == "ReadWriteOnce" and not kind.node_local:
                writers = (
                    instance
                    for instance in state.instances[source.instance].walk()
                    if instance.step.stage == source.stage
                )
                claims |= {(instance.id, source.output): None for instance in writers if instance.work}
        return list(claims)

    def _choose(self, claims: list[_Claim], part: Part, fleet: Fleet) -> str:
        """One with room now, and if possible a writer's, where the disk may still be attached."""
        assert self._state
        writers = {instance.machine for name, _ in claims if (instance := self._state.instances.get(name))}

        def merit(machine: str) -> tuple[bool, bool, bool]:
            return _is_ready(machine, fleet), covers(fleet.free(machine), _need(part)), machine in writers

        able = (machine for machine in fleet.candidates(part, now=False) if _can_hold(machine, part, fleet))
        return max(able, key=merit, default=ANYWHERE)


def _need(part: Part) -> dict[str, int]:
    return {resource: amount * part.count for resource, amount in part.amounts}


def _is_ready(machine: str, fleet: Fleet) -> bool:
    return machine in fleet.machines and fleet.machines[machine].ready


def _can_hold(machine: str, part: Part, fleet: Fleet) -> bool:
    return machine in fleet.suited(part) and covers(fleet.capacity(machine), _need(part))
