import gzip
import json
import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from skerry_engines.supervisor.rank_notes import UNFINALIZED_GRACE
from skerry_model.engine import OUTCOME_FILE
from tests.engines.island import BIN, DEADLINE
from tests.waiting import wait_until

GANG = {"kind": "mpi", "ranks": 3, "ranks_per_pod": 2}
both_launchers = pytest.mark.parametrize("local", [False, True], ids=["pods", "laptop"])

AWKWARD = [":", "", "-n", "2", "two words", "$(echo x) `y` $HOME", "'\"\\", "*", "line\nbreak", "é", ":"]


@both_launchers
def test_ranks_talk_across_members_and_rank_zero_gives_the_result(island, local):
    (island.code / "lazy.py").write_text("")
    island.lay(
        """
        import os
        import numpy as np

        def main(ctx):
            if ctx.comm.rank == 2:
                import lazy
            total = np.empty(1 << 20)
            ctx.comm.Allreduce(np.full(1 << 20, ctx.comm.rank + 1.0), total)
            print("hello from", ctx.comm.rank)
            return {"total": total[-1], "members": ctx.comm.gather(os.environ["MEMBER"])}
        """,
        local=local,
        **GANG,
    )
    for name in ("ranks-1", "main"):
        island.start(name, env={"MEMBER": name})

    assert island.wait() == 0
    assert local or island.wait("ranks-1") == 0
    assert island.result == {"total": 6.0, "members": ["main", "main", "main" if local else "ranks-1"]}
    assert {Path(path).name for path in island.outcome.sources} == {"stage.py", "lazy.py"}
    assert sorted(island.log().splitlines()) == [f"hello from {rank}" for rank in range(3)]


def test_the_counts_of_every_rank_reach_the_outcome(island):
    assert island.run("def main(ctx): ctx.count('rows', 10**ctx.comm.rank)", **GANG) == 0
    assert island.outcome.counters == {"rows": 111}


@both_launchers
def test_the_lines_of_ranks_do_not_mix(island, local):
    source = """
        def main(ctx):
            print("rank", end=" ")
            ctx.comm.barrier()
            print(ctx.comm.rank)
    """
    assert island.run(source, local=local, **GANG) == 0
    assert sorted(island.log().splitlines()) == ["rank 0", "rank 1", "rank 2"]


def test_a_member_may_come_late(island):
    island.lay("def main(ctx): return ctx.comm.allreduce(1)", **GANG)
    island.start("main")
    launch = island.path / ".skerry/mpi-launch"
    wait_until(lambda: launch.exists() and "HYDRA_LAUNCH_END" in launch.read_text(), DEADLINE)
    island.start("ranks-1")
    assert island.wait() == 0
    assert island.result == 3


@both_launchers
def test_an_exception_ends_ranks_that_wait_and_names_the_rank(island, local):
    source = """
        def main(ctx):
            if ctx.comm.rank == 2:
                raise ValueError("no solution")
            ctx.comm.barrier()
    """
    assert island.run(source, local=local, **GANG) == 1
    assert (island.outcome.rank, island.outcome.message) == (2, "ValueError: no solution")
    assert 'raise ValueError("no solution")' in island.log()


def test_no_success_until_every_rank_has_returned(island):
    source = """
        import sys, time
        from pathlib import Path

        def main(ctx):
            while ctx.comm.rank == 1 and not Path("result.json").exists():
                time.sleep(0.01)
            return sys.exit(75) if ctx.comm.rank == 1 else "done"
    """
    assert island.run(source, **GANG) == 75
    assert (island.outcome.exit_code, island.outcome.rank) == (75, 1)


@both_launchers
def test_when_all_ranks_fail_the_exit_code_is_that_of_the_one_named(island, local):
    code = island.run("def main(ctx): raise SystemExit(10 + ctx.comm.rank)", local=local, **GANG)
    assert code == island.outcome.exit_code == 10 + island.outcome.rank


@both_launchers
def test_a_killed_rank_is_named(island, local):
    source = """
        import os

        def main(ctx):
            if ctx.comm.rank == 2:
                os.kill(os.getpid(), 9)
            ctx.comm.barrier()
    """
    assert island.run(source, local=local, **GANG) == 137
    assert (island.outcome.exit_code, island.outcome.rank) == (137, 2)


WAITING = """
    import os, time

    def main(ctx):
        pids = ctx.comm.gather(str(os.getpid()))
        if pids:
            (ctx.scratch / "pids").symlink_to(" ".join(pids))
            (ctx.scratch / "started").touch()
        time.sleep(300)
"""


def test_a_lost_member_fails_the_engine(island):
    island.lay(WAITING, **GANG)
    island.start()
    island.wait_for("scratch/started")
    island.kill("ranks-1")
    assert island.wait() != 0
    assert not (island.path / OUTCOME_FILE).exists()


def test_no_rank_outlives_the_process_groups(island):
    island.lay(WAITING, **GANG)
    island.start()
    island.wait_for("scratch/started")
    ranks = [psutil.Process(int(pid)) for pid in str((island.path / "scratch/pids").readlink()).split()]
    for name in island.members:
        island.kill(name)
    wait_until(lambda: all(map(_has_ended, ranks)), DEADLINE)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_ipv6_address_is_refused_at_once(island):
    island.env["SKERRY_HOST"] = "::1"
    assert island.run(command=["true"], kind="mpi") == 1
    assert "needs an IPv4 address" in island.log()


def test_proxies_get_the_flags_that_mpiexec_asks_for(island, tmp_path):
    spy = tmp_path / "hydra_pmi_proxy"
    spy.write_text(
        f"""#!/bin/sh
        echo "$*" >>scratch/flags
        [ -e scratch/refused ] || {{ : >scratch/refused; exit 5; }}
        exec '{BIN}/hydra_pmi_proxy' "$@"
        """
    )
    spy.chmod(0o755)
    island.env["PATH"] = f"{tmp_path}:{island.env['PATH']}"
    assert island.run(command=["true"], **GANG) == 0

    asked = (island.path / ".skerry/mpi-launch").read_text().splitlines()[:2]
    given = (island.path / "scratch/flags").read_text().splitlines()
    assert set(given) == {line.partition("hydra_pmi_proxy")[2].strip() for line in asked}
    assert len(given) > 2, "a proxy that could not connect is started again"


def test_sigterm_ends_the_gang_as_a_failure(island):
    island.lay(WAITING, **GANG)
    island.start()
    island.wait_for("scratch/started")
    island.processes["main"].terminate()
    assert island.wait() != 0
    island.wait("ranks-1")


@both_launchers
def test_a_command_gets_its_arguments_untouched(island, local):
    arguments = AWKWARD + [f"in/vis/{number}.fits" for number in range(2000)]
    script = "import json, os, sys; json.dump(sys.argv[1:], open('scratch/' + os.environ['PMI_RANK'], 'w'))"
    assert island.run(command=[sys.executable, "-c", script, *arguments], local=local, **GANG) == 0
    for rank in "012":
        assert json.loads((island.path / "scratch" / rank).read_text()) == arguments


def test_a_command_needs_only_sh_and_mpich(island, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in (shutil.which("sh"), BIN / "mpiexec", BIN / "hydra_pmi_proxy"):
        (tmp_path / "bin" / Path(program).name).symlink_to(program)
    island.env["PATH"] = str(tmp_path / "bin")
    assert island.run(command=["sh", "-c", "echo $PMI_RANK"], **GANG) == 0
    assert sorted(island.log().split()) == ["0", "1", "2"]


@pytest.mark.parametrize("rank", [0, 2])
@both_launchers
def test_a_command_that_fails_before_mpi_init_keeps_its_code_and_hangs_nobody(island, local, rank):
    script = f"import os; os.environ['PMI_RANK'] == '{rank}' and os._exit(3); from mpi4py import MPI"
    assert island.run(command=[sys.executable, "-c", script], local=local, **GANG) == 3
    assert island.outcome.rank == rank


@both_launchers
def test_mpi_abort_keeps_its_code(island, local):
    script = "from mpi4py.MPI import COMM_WORLD as c; c.Abort(7) if c.rank == 2 else c.barrier()"
    assert island.run(command=[sys.executable, "-c", script], local=local, **GANG) == 7


@both_launchers
def test_a_missing_program_is_named(island, local):
    assert island.run(command=["no-such-solver"], local=local, **GANG) == 127
    assert "no-such-solver" in island.log()


@pytest.mark.parametrize("_try", range(20))
def test_ranks_that_fail_while_others_are_forked_keep_their_code(island, _try):
    assert island.run(command=["false"], kind="mpi", ranks=16, ranks_per_pod=16) == 1


def test_a_failure_is_reported_though_a_member_never_comes(island):
    island.lay(command=["false"], **GANG)
    island.start("main")
    assert island.wait() == 1


@both_launchers
def test_ranks_are_grouped_as_into_pods_and_can_publish_names(island, local):
    source = """
        import os
        from mpi4py import MPI

        def main(ctx):
            if ctx.comm.rank == 0:
                MPI.Publish_name("solver", "port-7")
            ctx.comm.barrier()
            place = [int(os.environ[name]) for name in ("MPI_LOCALRANKID", "MPI_LOCALNRANKS")]
            found = ctx.comm.gather([*place, MPI.Lookup_name("solver")])
            if found:
                MPI.Unpublish_name("solver", "port-7")
                try:
                    MPI.Lookup_name("solver")
                except MPI.Exception:
                    return found
    """
    assert island.run(source, local=local, **GANG) == 0
    assert island.result == [[0, 2, "port-7"], [1, 2, "port-7"], [0, 1, "port-7"]]


def test_on_a_laptop_ranks_share_memory_as_in_pods(island):
    source = """
        from mpi4py import MPI

        def main(ctx):
            return ctx.comm.gather(ctx.comm.Split_type(MPI.COMM_TYPE_SHARED).size)
    """
    assert island.run(source, local=True, **GANG) == 0
    assert island.result == [2, 2, 1]


def test_on_a_laptop_each_rank_gets_sigterm_once_and_decides_what_comes_of_it(island):
    script = """
        import signal, time
        from mpi4py.MPI import COMM_WORLD as comm
        got = []
        signal.signal(signal.SIGTERM, lambda *_: got.append(1))
        comm.barrier()
        open("scratch/started", "w")
        while not got:
            time.sleep(0.01)
        comm.barrier()
        open(f"scratch/{comm.rank}", "w").write(str(len(got)))
    """
    island.lay(command=[sys.executable, "-c", textwrap.dedent(script)], local=True, **GANG)
    island.start()
    wait_until(lambda: (island.path / "scratch/started").exists(), DEADLINE)
    os.killpg(island.processes["main"].pid, signal.SIGTERM)
    island.wait()
    assert [(island.path / "scratch" / rank).read_text() for rank in "012"] == ["1"] * 3


@both_launchers
def test_a_rank_that_leaves_the_others_waiting_fails_the_engine(island, local):
    script = "import os, time; from mpi4py.MPI import COMM_WORLD as c; time.sleep(600) if c.rank else os._exit(0)"
    assert island.run(command=[sys.executable, "-c", script], local=local, **GANG) == 1
    assert "rank 0 ended without calling MPI_Finalize" in island.outcome.message


@both_launchers
def test_a_rank_that_never_joins_the_others_fails_the_engine(island, local):
    script = "import os; os.environ['PMI_RANK'] == '1' or __import__('mpi4py.MPI')"
    assert island.run(command=[sys.executable, "-c", script], local=local, **GANG) == 1
    assert "rank 1 ended without calling MPI_Init" in island.outcome.message


def test_in_pods_ranks_that_mpiexec_ended_are_no_success(island):
    """It returns 0 in that case only now and then, so here it is made to."""
    (wrapper := island.code / "mpiexec").write_text(f'#!/bin/sh\n{BIN}/mpiexec "$@"\nexit 0\n')
    wrapper.chmod(0o755)
    script = "import os; os.environ['PMI_RANK'] == '0' or os.killpg(os.getsid(0), 9)"  # as its proxy does
    island.lay(command=[sys.executable, "-c", script], kind="mpi", ranks=2, ranks_per_pod=2)
    island.start("main", env={"PATH": f"{island.code}:{BIN}:{os.environ['PATH']}"})
    assert island.wait() == 1
    assert "without calling MPI_Finalize" in island.log()


def test_on_a_laptop_spawning_is_an_error_and_no_hang(island):
    script = "from mpi4py import MPI; MPI.COMM_SELF.Spawn('true')"
    assert island.run(command=[sys.executable, "-c", script], local=True, kind="mpi") != 0
    assert "called MPI_Comm_spawn" in island.log()


@pytest.mark.parametrize("rank", [0, 2])
@both_launchers
def test_a_fork_cannot_stand_in_for_a_rank_that_exited(island, local, rank):
    source = f"""
        import os

        def main(ctx):
            if ctx.comm.rank == {rank} and (child := os.fork()):
                os.waitpid(child, 0)
                os._exit(0)
            return "done"
    """
    assert island.run(source, local=local, **GANG) == 1
    assert island.outcome.message == f"rank {rank} exited with code 0 before its function had returned"


@both_launchers
def test_forks_end_with_their_files_whole_and_leave_the_ranks_connected(island, local):
    source = """
        import gzip, os, sys

        def main(ctx):
            global file
            codes = []
            for number, leave in enumerate([lambda: "fork", sys.exit, lambda: sys.exit(3), lambda: 1 / 0]):
                if not (child := os.fork()):
                    file = gzip.open(f"scratch/{ctx.comm.rank}-{number}", "wt")
                    file.write("whole")
                    return leave()
                codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            assert not os.path.exists("result.json") and not os.path.exists(".skerry/outcome.json")
            return ctx.comm.gather(codes)
    """
    assert island.run(source, local=local, **GANG) == 0
    assert island.result == [[0, 0, 3, 1]] * 3
    assert [gzip.decompress(file.read_bytes()) for file in (island.path / "scratch").iterdir()] == [b"whole"] * 12


@pytest.mark.parametrize(
    ("leaves", "others", "message"),
    [
        ("os._exit(0)", "ctx.comm.barrier()", "before its function had returned"),
        ("os._exit(0)", "None", "before its function had returned"),
        ("MPI.Finalize()", "ctx.comm.barrier()", "called MPI.Finalize"),
        ("MPI.Finalize()", "None", "called MPI.Finalize"),
        ("sys.exit(0)", "ctx.comm.barrier()", "ended without the `barrier` in which rank"),
        ("None", "MPI.COMM_WORLD.allreduce(1)", "ended without the `allreduce` in which rank"),
    ],
)
@both_launchers
def test_a_rank_that_leaves_its_function_too_soon_is_named(island, local, leaves, others, message):
    source = f"""
        import os, sys
        from mpi4py import MPI

        def main(ctx):
            return {leaves} if ctx.comm.rank == 2 else {others}
    """
    assert island.run(source, local=local, **GANG) == 1
    assert (island.outcome.exit_code, island.outcome.rank) == (1, 2)
    assert message in island.outcome.message


@both_launchers
def test_a_rank_may_exit_while_others_wait_in_a_call_that_it_has_made(island, local):
    source = """
        import atexit, pickle, sys, time
        import numpy as np
        from mpi4py import MPI

        def main(ctx):
            atexit.register(MPI.Finalize)
            assert pickle.loads(pickle.dumps(ctx.comm)) == ctx.comm
            pair = ctx.comm.Split(ctx.comm.rank // 2)
            if ctx.comm.rank == 1:
                time.sleep(3)  # for longer than a rank needs to look for those that have left
            (MPI.COMM_WORLD if ctx.comm.rank else ctx.comm).Gather(np.zeros(1), np.zeros(3))
            if ctx.comm.rank < 2:
                pair.barrier()
            sys.exit(0)
    """
    assert island.run(source, local=local, **GANG) == 0
    assert island.outcome.exit_code == 0


@both_launchers
def test_a_commands_ranks_may_end_long_after_each_other_once_they_have_finalized(island, local):
    script = "import time; from mpi4py import MPI; r = MPI.COMM_WORLD.rank; MPI.Finalize(); time.sleep(r // 2 * %d)"
    assert island.run(command=[sys.executable, "-c", script % (UNFINALIZED_GRACE + 2)], local=local, **GANG) == 0
