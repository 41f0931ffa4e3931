"""The machines, ranked by their free room, so that finding one costs the same however many there are."""

import json
from bisect import bisect_left, insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile

from skerry_operator.scheduler.machines import NOTHING, SHARED, Amounts, Machine
from skerry_operator.scheduler.needs import Part


@dataclass
class Fleet:
    machines: dict[str, Machine] = field(default_factory=dict)
    """SHARED is among them."""
    total: Amounts = field(default_factory=Counter)
    version: int = 0
    """Rises whenever what is attainable may have changed."""
    changes: int = 0
    """Rises whenever what is free may have."""
    _changed_at: OrderedDict[str, int] = field(default_factory=OrderedDict)
    _realtime: defaultdict[str, Amounts] = field(default_factory=lambda: defaultdict(Counter))
    """What real-time engines hold, which may never come free."""
    _attainable: dict[str, Amounts] = field(default_factory=dict)
    _free: dict[str, Amounts] = field(default_factory=dict)
    _ranks: defaultdict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    """For each resource, the machines with most of it free first: the amounts are negated."""
    _suited: dict[str, set[str]] = field(default_factory=dict)
    """By a part's rules."""

    def __len__(self) -> int:
        return len(self._ranks["cpu"])

    def add(self, machine: Machine) -> None:
        self.remove(machine.name)
        self.machines[machine.name], self._free[machine.name] = machine, NOTHING
        if machine.name != SHARED:
            self.total += machine.capacity
            for resource in _ranked(machine):
                insort(self._ranks[resource], (0, machine.name))
            for rules, names in self._suited.items():
                if machine.suits(json.loads(rules)):
                    names.add(machine.name)

    def remove(self, name: str) -> None:
        self.version += 1
        self._attainable.pop(name, None)
        self._note(name)
        machine, free = self.machines.pop(name, None), self._free.pop(name, NOTHING)
        if machine and name != SHARED:
            self.total -= machine.capacity
            for resource in _ranked(machine):
                ranks = self._ranks[resource]
                del ranks[bisect_left(ranks, (-free[resource], name))]
            for names in self._suited.values():
                names.discard(name)

    def count_realtime(self, name: str, need: Amounts, *, held: bool) -> None:
        """Counts what a real-time engine takes or, if not `held`, gives back."""
        self._realtime[name] = self._realtime[name] + need if held else self._realtime[name] - need
        self._attainable.pop(name, None)
        self.version += 1

    def set_free(self, name: str, free: Amounts) -> None:
        self._note(name)
        before, self._free[name] = self._free[name], free
        for resource in _ranked(self.machines[name]) if name != SHARED else ():
            if before[resource] != free[resource]:
                ranks = self._ranks[resource]
                del ranks[bisect_left(ranks, (-before[resource], name))]
                insort(ranks, (-free[resource], name))

    def changed_since(self, changes: int) -> Iterator[str]:
        return takewhile(lambda name: self._changed_at[name] > changes, reversed(self._changed_at))

    def _note(self, name: str) -> None:
        self._changed_at[name] = self.changes = self.changes + 1
        self._changed_at.move_to_end(name)

    # Three views of a machine's room

    def free(self, name: str) -> Amounts:
        return self._free[name]

    def attainable(self, name: str) -> Amounts:
        """What would be free once every batch engine had ended."""
        if name not in self._attainable and (machine := self.machines.get(name)) and machine.ready:
            self._attainable[name] = machine.capacity - machine.foreign - self._realtime[name]
        return self._attainable.get(name, NOTHING)

    def capacity(self, name: str) -> Amounts:
        return self.machines[name].capacity

    def suited(self, part: Part) -> set[str]:
        if part.tied_to == SHARED:
            return {SHARED}
        if part.rules not in self._suited:
            rules = json.loads(part.rules)
            self._suited[part.rules] = {name for _, name in self._ranks["cpu"] if self.machines[name].suits(rules)}
        return self._suited[part.rules] & {part.tied_to} if part.tied_to else self._suited[part.rules]

    def candidates(self, part: Part, *, now: bool) -> Iterator[str]:
        """The machines that suit it, by how much of its scarcest resource is free. `now` skips those without enough."""
        suited = self.suited(part)
        if part.tied_to:
            return iter(suited)
        enough, ranks = len(self), self._ranks["cpu"]
        for resource, amount in part.amounts:
            if (count := bisect_left(self._ranks[resource], (1 - amount,))) < enough:
                enough, ranks = count, self._ranks[resource]
        return (name for _, name in islice(ranks, enough if now else None) if name in suited)


def _ranked(machine: Machine) -> set[str]:
    return {"cpu", *machine.capacity}
