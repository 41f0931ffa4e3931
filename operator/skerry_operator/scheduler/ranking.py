"""Ranks all that waits again, now and then: by what has been learnt since, and by how near the end of the work is."""

from skerry_operator.controller.scheduling.account import Account
from skerry_operator.scheduler.waiting import Line

_CHANGES = 8
"""A revision reads every request and engine, so it waits for one in so many to change, or for time to pass."""
_STEPS = 32  # revisions within one horizon, at least
_PAUSE = 10  # seconds


class Ranking:
    def __init__(self, line: Line) -> None:
        self.horizon = 0.0
        """The seconds for which the batch work in sight will keep the machines busy."""
        self._line = line
        self._accounts: dict[Account, None] = {}
        self._busiest = self._changes_left = 0
        self._good_until = 0.0

    def note(self, account: Account) -> None:
        """One of its requests or engines has come or gone."""
        self._accounts[account] = None
        self._changes_left -= 1

    def revise(self, now: float, *, in_use: int, capacity: int) -> None:
        """The amounts are of CPU."""
        if self._changes_left >= 0 and now < self._good_until:
            return
        accounts = self._accounts = {each: None for each in self._accounts if each.waiting or each.holdings}
        reestimated = [entry for account in accounts for entry in account.learn()]
        # Work goes at the pace of the CPU that it gets, whether CPU, GPUs or a quota limit that.
        self._busiest = max(in_use, self._busiest if self._line.lanes else 0)
        work = sum(account.work_ahead(now) for account in accounts if not account.realtime)
        self.horizon = work / (self._busiest or capacity or 1)
        for account in accounts:
            account.rank_again(self.horizon)
        self._line.reorder(reestimated)
        self._changes_left = sum(len(each.waiting) + len(each.holdings) for each in accounts) // _CHANGES
        self._good_until = now + max(_PAUSE, self.horizon / _STEPS)
