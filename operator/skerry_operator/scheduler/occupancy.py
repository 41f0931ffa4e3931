"""The machines, what is allocated on each, and what is free."""

import json
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from skerry_operator.scheduler.machines import NOTHING, SHARED, Amounts, Machine
from skerry_operator.scheduler.requests import Allocation, Part


class Occupancy:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        """SHARED is among them."""
        self.total: Amounts = Counter()
        self.used: defaultdict[str, Amounts] = defaultdict(Counter)
        self.batch: defaultdict[str, dict[Allocation, None]] = defaultdict(dict)
        """On each machine, the allocations that can be waited for or preempted."""
        self.serial = 0
        """Of the newest allocation."""
        self.version = 0
        """Rises whenever what is `attainable` may have changed."""
        self._realtime: defaultdict[str, Amounts] = defaultdict(Counter)
        self._free_on: dict[str, Amounts] = {}
        self._index: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        """For each resource, the machines sorted by their negated free amounts, so that no search reads them all."""
        self._suited: dict[str, set[str]] = {}

    @property
    def node_count(self) -> int:
        return len(self.machines) - 1

    def set_machine(self, name: str, machine: Machine | None) -> bool:
        """None removes it. Returns whether that may change what can ever fit."""
        before = self.machines.pop(name, None)
        if machine:
            self.machines[name] = machine
        changed = not (before and machine and before.offer == machine.offer)
        if changed and name != SHARED:
            self.total += machine.capacity if machine else NOTHING
            self.total -= before.capacity if before else NOTHING
            self._suited.clear()
        self.version += 1
        self._refresh(name)
        return changed

    def add(self, allocation: Allocation) -> None:
        allocation.serial = self.serial = self.serial + 1
        for name, need in allocation.loads.items():
            self.used[name] += need
            if allocation.client.realtime:
                self._realtime[name] += need
                self.version += 1
            else:
                self.batch[name][allocation] = None
            self._refresh(name)

    def remove(self, allocation: Allocation) -> None:
        allocation.released = True
        for name, need in allocation.loads.items():
            self.used[name] -= need
            if allocation.client.realtime:
                self._realtime[name] = self._realtime[name] - need
                self.version += 1
            else:
                del self.batch[name][allocation]
            self._refresh(name)

    def free(self, name: str) -> Amounts:
        return self._free_on.get(name, NOTHING)

    def attainable(self, name: str) -> Amounts:
        """What would be free once every batch engine had ended."""
        machine = self.machines.get(name)
        return machine.capacity - machine.foreign - self._realtime[name] if machine and machine.ready else NOTHING

    def capacity(self, name: str) -> Amounts:
        return self.machines[name].capacity

    def suited(self, part: Part) -> set[str]:
        """The machines that its selector, tolerations and tie allow."""
        if part.tied_to == SHARED:
            return {SHARED}
        if part.rules not in self._suited:
            rules = json.loads(part.rules)
            self._suited[part.rules] = {name for name, each in self.machines.items() if each.suits(rules)} - {SHARED}
        return self._suited[part.rules] & {part.tied_to} if part.tied_to else self._suited[part.rules]

    def candidates(self, part: Part, *, now: bool) -> Iterator[str]:
        """Suited machines, with most of its scarcest resource free first. `now` skips those with too little."""
        suited = self.suited(part)
        if part.tied_to:
            return iter(suited)
        enough, index = self.node_count, self._index["cpu"]
        for resource, amount in part.amounts:
            if (count := bisect_left(self._index[resource], (1 - amount,))) < enough:
                enough, index = count, self._index[resource]
        return (name for _, name in islice(index, enough if now else None) if name in suited)

    def _free(self, each: Machine) -> Amounts:
        return each.capacity - each.foreign - self.used[each.name] if each.ready else Counter()

    def _refresh(self, name: str) -> None:
        for resource, amount in self._free_on.pop(name, NOTHING).items():
            if name != SHARED:
                del self._index[resource][bisect_left(self._index[resource], (-amount, name))]
        if machine := self.machines.get(name):
            free = self._free_on[name] = self._free(machine)
            for resource in {"cpu", *machine.capacity} if name != SHARED else ():
                insort(self._index[resource], (-free.setdefault(resource, 0), name))
