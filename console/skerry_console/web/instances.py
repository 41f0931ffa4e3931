"""Selects the instances worth showing from a large block, such as those that failed or are waiting."""

from collections import defaultdict
from collections.abc import Sequence

from skerry_model.api import InstanceInfo
from skerry_model.record import Record
from skerry_model.status import Phase

_LISTED = 100
_CAUSES = 8
_URGENCY: tuple[Phase, ...] = ("Failed", "Dropped", "Running", "Pending", "Succeeded", "Cancelled", "Skipped")


class Listing(Record):
    instances: list[InstanceInfo]
    total: int


class Cause(Record):
    """Why some instances of one stage failed or are waiting, taken from the first of them."""

    instance: InstanceInfo
    count: int


def urgency(instance: InstanceInfo) -> tuple[int, bool]:
    return _URGENCY.index(instance.phase), not _has_failed_before(instance)


def listing(instances: Sequence[InstanceInfo], search: str) -> Listing:
    found = [each for each in instances if search.lower() in f"{each.id} {each.phase} {each.message}".lower()]
    found.sort(key=lambda each: (each.id != search, urgency(each)))
    return Listing(instances=found[:_LISTED], total=len(found))


def causes(instances: Sequence[InstanceInfo]) -> list[Cause]:
    alike: defaultdict[tuple[str, Phase, str], list[InstanceInfo]] = defaultdict(list)
    for each in sorted(filter(_is_in_trouble, instances), key=urgency):
        alike[each.stage, each.phase, each.reason].append(each)
    return [Cause(instance=group[0], count=len(group)) for group in alike.values()][:_CAUSES]


def _has_failed_before(instance: InstanceInfo) -> bool:
    return any(launch.cause for launch in instance.launches)


def _is_in_trouble(instance: InstanceInfo) -> bool:
    if instance.phase == "Running":
        return bool(instance.message) or _has_failed_before(instance)
    if instance.phase == "Pending":  # an instance that is not ready yet is only waiting for its inputs
        return instance.fired_at is not None and bool(instance.message)
    return instance.phase in ("Failed", "Dropped")
