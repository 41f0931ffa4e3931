"""Chooses the batch engines to stop for a real-time request: fewest, then lowest priority, then youngest."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from skerry_operator.scheduler.machines import NOTHING, SHARED, Amounts
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.placement import Search, loads_of
from skerry_operator.scheduler.requests import Allocation, Shape

_Victim = tuple[Allocation, ...]  # engines that can only be stopped together


def choose_victims(
    occupancy: Occupancy, shape: Shape, barred: Collection[str]
) -> tuple[dict[str, Amounts], list[Allocation]] | None:
    """What the request will take of each machine, and who must stop. None if no preemption would make it fit."""
    search = Search(occupancy, shape, occupancy.attainable, barred=barred)
    if (fallback := search.find()) is None:
        return None
    groups: defaultdict[object, _Victim] = defaultdict(tuple)
    for each in occupancy.batch[SHARED]:
        if not each.preempted:
            groups[each.client, each.group] += (each,)
    held: defaultdict[str, defaultdict[_Victim, Amounts]] = defaultdict(lambda: defaultdict(Counter))
    for victim in groups.values():
        for name, amounts in (load for each in victim for load in each.loads.items()):
            held[name][victim].update(amounts)

    def shortfall(name: str, need: Amounts, stopped: Collection[_Victim]) -> Amounts:
        staying = sum((amounts for victim, amounts in held[name].items() if victim not in stopped), NOTHING)
        return Counter({each: need[each] + staying[each] for each in need}) - occupancy.attainable(name)

    def victims_on(name: str, need: Amounts, stopped: Collection[_Victim] = ()) -> list[_Victim]:
        """Each in turn is the one that frees most of what is still short, for each engine stopped."""
        short, found = shortfall(name, need, stopped), []
        others = {victim: amounts for victim, amounts in held[name].items() if victim not in stopped}

        def merit(victim: _Victim) -> tuple[float, object]:
            return -sum(min(1, others[victim][each] / short[each]) for each in short) / len(victim), _cost([victim])

        while short:
            found.append(min(others, key=merit))
            short -= others.pop(found[-1])
        return found

    priced = (search.priced(part, lambda name, need: _cost(victims_on(name, need))) for part in shape)
    search.prefers = [[name for _, name in slots] for slots in priced]
    loads, chosen = loads_of(shape, search.find() or fallback), list[_Victim]()
    for name, need in loads.items():
        chosen += victims_on(name, need, chosen)
    for victim in sorted(chosen, key=lambda each: _cost([each]), reverse=True):  # a later choice may have spared it
        if not any(
            shortfall(name, need, set(chosen) - {victim}) for name, need in loads.items() if victim in held[name]
        ):
            chosen.remove(victim)
    return loads, [each for victim in chosen for each in victim]


def _cost(victims: Iterable[_Victim]) -> tuple[float, ...]:
    if not (engines := [each for victim in victims for each in victim]):
        return (0,)
    return len(engines), max(each.client.priority for each in engines), -min(each.since for each in engines)
