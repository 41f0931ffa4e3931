"""Ranks all that waits again, now and then: by what has been learnt since, and by how near the end of the work is."""

from skerry_operator.scheduling.tenant import Tenant
from skerry_operator.scheduling.waiting import Line

_CHANGES = 8
"""A revision reads every request and engine, so it waits for this fraction of them to change, or for time to pass."""
_STEPS = 32  # revisions within one horizon, at least
_PAUSE = 10  # seconds


class Ranking:
    def __init__(self, line: Line) -> None:
        self.horizon = 0.0
        """The seconds for which the batch work in sight will keep the machines busy."""
        self._line = line
        self._tenants: dict[Tenant, None] = {}
        self._busiest = self._changes_left = 0
        self._good_until = 0.0

    def note(self, tenant: Tenant) -> None:
        """One of its requests or engines has come or gone."""
        self._tenants[tenant] = None
        self._changes_left -= 1

    def revise(self, now: float, *, in_use: int, capacity: int) -> None:
        """The amounts are of CPU."""
        if self._changes_left >= 0 and now < self._good_until:
            return
        tenants = self._tenants = {each: None for each in self._tenants if each.waiting or each.holdings}
        remeasured = [entry for tenant in tenants for entry in tenant.learn()]
        # Work goes at the pace of the CPU that it gets, whether CPU, GPUs or a quota limit that.
        self._busiest = max(in_use, self._busiest if self._line.lanes else 0)
        work = sum(tenant.work_ahead(now) for tenant in tenants if not tenant.realtime)
        self.horizon = work / (self._busiest or capacity or 1)
        for tenant in tenants:
            tenant.rank_again(self.horizon)
        self._line.reorder(remeasured)
        self._changes_left = sum(len(each.waiting) + len(each.holdings) for each in tenants) // _CHANGES
        self._good_until = now + max(_PAUSE, self.horizon / _STEPS)
