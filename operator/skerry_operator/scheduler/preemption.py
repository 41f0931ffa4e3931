"""Chooses the batch engines that give way to a real-time request: as few as suffice, and then the youngest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import Amounts, Loads, covers
from skerry_operator.scheduler.needs import Shape
from skerry_operator.scheduler.occupancy import Holding, Residents
from skerry_operator.scheduler.search import Assignment, loads_of


@dataclass(eq=False)
class _Victim:
    """An engine, or a whole queue group."""

    holdings: list[Holding] = field(default_factory=list)
    frees: defaultdict[str, Amounts] = field(default_factory=lambda: defaultdict(Counter))


def _cost(victims: Iterable[_Victim]) -> tuple[int, int, float]:
    holdings = [each for victim in victims for each in victim.holdings]
    if not holdings:
        return 0, 0, 0
    return len(holdings), max(each.account.priority for each in holdings), -min(each.since for each in holdings)


def choose_victims(
    shape: Shape,
    fallback: Assignment,
    fleet: Fleet,
    residents: Mapping[str, Residents],
    barred: frozenset[str],
) -> tuple[Assignment, list[Holding]]:
    """`fallback` is where it fits once all batch work is gone, in case the cheapest machines lead to a dead end."""
    anywhere = [[fleet.suited(part) - barred] * part.count for part in shape]
    found = _Choice(fleet, residents).run(shape, anywhere)
    found = found or _Choice(fleet, residents).run(shape, [[{name} for name in names] for names in fallback])
    assert found
    return found


class _Choice:
    def __init__(self, fleet: Fleet, residents: Mapping[str, Residents]) -> None:
        self._spare = {name: fleet.attainable(name).copy() for name in fleet.machines}
        """What is free once those already told to stop have gone. It may be negative."""
        self._on: defaultdict[str, dict[_Victim, None]] = defaultdict(dict)
        victims: defaultdict[object, _Victim] = defaultdict(_Victim)
        for machine, holdings in residents.items():
            for holding, held in holdings.items():
                if not holding.account.realtime and not holding.preempted:
                    victim = victims[holding.account, holding.queue_group]
                    victim.holdings += [holding] if machine == holding.loads[0][0] else []
                    victim.frees[machine].update(held)
                    self._on[machine][victim] = None
                    self._spare.setdefault(machine, Counter()).subtract(held)

    def run(self, shape: Shape, allowed: list[list[set[str]]]) -> tuple[Assignment, list[Holding]] | None:
        assignment: Assignment = []
        chosen: list[_Victim] = []
        for part, pods in zip(shape, allowed, strict=True):
            own: list[str] = []
            for machines in pods:
                options = {name: found for name in machines if (found := self._must_leave(name, part.need)) is not None}
                if not options:
                    return None
                best = min(options, key=lambda name: (_cost(options[name]), own.count(name), name))
                for victim in options[best]:
                    chosen.append(victim)
                    for machine, held in victim.frees.items():
                        self._spare[machine].update(held)
                        del self._on[machine][victim]
                self._spare[best].subtract(part.need)
                own.append(best)
            assignment.append(own)
        loads = loads_of(shape, assignment)
        needed = [
            each for each in sorted(chosen, key=lambda each: _cost([each]))[::-1] if not self._reprieve(each, loads)
        ]
        return assignment, [holding for victim in needed for holding in victim.holdings]

    def _must_leave(self, machine: str, need: Amounts) -> list[_Victim] | None:
        """Who must leave the machine to make this room. Each in turn is the one that frees most for its engines."""
        short = +Counter({name: amount - self._spare[machine][name] for name, amount in need.items()})
        others, leaving = list(self._on[machine]), []

        def use(victim: _Victim) -> float:
            return sum(min(1, victim.frees[machine][name] / amount) for name, amount in short.items())

        while short and (others := [each for each in others if use(each)]):
            leaving.append(min(others, key=lambda each: (-use(each) / len(each.holdings), _cost([each]))))
            others.remove(leaving[-1])
            short -= leaving[-1].frees[machine]
        return None if short else leaving

    def _reprieve(self, victim: _Victim, loads: Loads) -> bool:
        """Lets it stay if later victims have made it needless."""
        for machine, need in loads:
            if machine in victim.frees and not covers(
                self._spare[machine], {name: victim.frees[machine][name] for name in need}
            ):
                return False
        for machine, held in victim.frees.items():
            self._spare[machine].subtract(held)
        return True
