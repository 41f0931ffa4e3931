"""What the other members' endings mean once the first has succeeded."""

import pytest

from skerry_model.engine import Cache, EngineConfig, IslandConfig
from skerry_operator.launchers.gang import Gang
from skerry_operator.launchers.launcher import Job, MemberExit, exited


class Launcher:
    """One member is cut short, as when it is stopped before its supervisor has ended its program."""

    python, shares_host = "python", False

    def __init__(self, cut_short):
        self._cut_short = cut_short

    def supervisor(self, engine):
        return []

    async def run(self, job, handle):
        while handle.member.name != "main" and handle.grace is None:
            await handle.wait_for_wakeup(1)
        return MemberExit("Error", 125, cut_short=True) if handle.member.name == self._cut_short else exited(0)


@pytest.mark.parametrize(("member", "cause"), [("cache", None), ("ranks-1", "Error")])
async def test_only_a_member_that_runs_the_users_code_can_be_cut_short(member, cause):
    names = dict.fromkeys(("name", "block", "stage", "instance"), "a")
    engine = EngineConfig(**names, attempt=1, kind="mpi", ranks=2, command=["true"], cache=Cache())
    job = Job(None, engine, IslandConfig(path="island"), [], "logs", {})
    launcher = Launcher(member)
    gang = Gang(launcher, launcher.run, job, ["node"] * 3, adopt=False, changed=lambda: None, drain=lambda: None)
    assert (await gang.run()).cause == cause
