import json
import socket
import sys
from pathlib import Path

import pytest
from distributed import Client, Security

from skerry_engines.kinds import private_files
from skerry_model.engine import Demand
from tests.engines.island import DEADLINE, engine_config
from tests.engines.test_mpi import AWKWARD
from tests.waiting import wait_until


def test_tasks_run_on_whole_gang_with_the_users_modules_and_paths(island):
    (island.code / "lazy.py").write_text("FACTOR = 2")
    (island.path / "in/number").write_text("21")
    source = """
        import os
        from pathlib import Path
        import dask

        def task():
            import lazy
            return lazy.FACTOR * int(Path("in/number").read_text()), os.getpid()

        def main(ctx):
            workers = ctx.dask.scheduler_info()["workers"].values()
            answer, pid = dask.delayed(task)().compute()
            return [answer, pid != os.getpid(), [[w["nthreads"], w["memory_limit"], w["host"]] for w in workers]]
    """
    assert island.run(source, kind="dask", workers=2, demand=Demand(millicpus=2500, memory=2**30)) == 0
    assert island.result == [42, True, [[2, 2**30, "127.0.0.1"]] * 2]
    assert {Path(path).name for path in island.outcome.sources} == {"stage.py", "lazy.py"}
    assert island.log() == ""


def _client(island, pem):
    address = json.loads((island.path / ".skerry/dask-scheduler.json").read_text())["address"]
    security = Security(tls_ca_file=str(island.path / ".skerry/dask.pem"), tls_client_cert=pem and str(pem))
    return Client(address, security=security, timeout=2, set_as_default=False)


def test_the_program_waits_for_the_last_worker_and_strangers_are_refused(island, tmp_path):
    island.lay(command=["sh", "-c", ": >scratch/started; exit 75"], kind="dask", workers=2)
    island.start("main", "worker-0")
    scheduler_file = island.path / ".skerry/dask-scheduler.json"
    wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"), DEADLINE)
    with _client(island, island.path / ".skerry/dask.pem") as client:
        client.wait_for_workers(1)

    (tmp_path / "other.pem").write_bytes(private_files(engine_config(kind="dask"))["dask.pem"])
    with pytest.raises(OSError, match=r"connect|TLS"):
        _client(island, tmp_path / "other.pem")
    assert not (island.path / "scratch/started").exists()

    island.start("worker-1")
    assert island.wait() == 75


def _has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    "host", ["127.0.0.1", pytest.param("::1", marks=pytest.mark.skipif(not _has_ipv6(), reason="no IPv6 loopback"))]
)
def test_a_commands_bare_client_connects_and_nothing_listens_elsewhere(island, host):
    script = """
import json, os, sys, psutil
from distributed import Client

def listening():
    return [c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"]

result = open("result.json", "w")
os.chdir("scratch")
with Client() as client, result:
    hosts = {*client.submit(listening).result(), *client.run_on_scheduler(listening)}
    json.dump([client.scheduler.address[:6], sorted(hosts), sys.argv[1:]], result)
"""
    island.env["SKERRY_HOST"] = host
    assert island.run(command=[sys.executable, "-c", script, *AWKWARD], kind="dask") == 0
    assert island.result == ["tls://", sorted({host, "127.0.0.1"}), AWKWARD]


def test_a_killed_worker_rejoins_and_the_answer_is_right(island):
    source = """
        import time
        from pathlib import Path

        def square(number):
            if number == 5 and not Path("scratch/midway").exists():
                Path("scratch/midway").touch()
                time.sleep(300)
            return number**2

        def main(ctx):
            return ctx.dask.submit(sum, ctx.dask.map(square, range(10))).result()
    """
    island.lay(source, kind="dask")
    island.start()
    island.wait_for("scratch/midway")
    island.kill("worker-0")
    island.start("worker-0")
    assert island.wait() == 0
    assert island.result == 285


def test_a_tasks_exception_is_the_engines(island):
    assert island.run("def main(ctx): ctx.dask.submit(divmod, 1, 0).result()", kind="dask") == 1
    assert island.outcome.exceptions[0] == "ZeroDivisionError"


def test_sigterm_reaches_the_program_and_its_answer_counts(island):
    script = "trap 'exit 0' TERM; : >scratch/started; while :; do sleep 0.02; done"
    island.lay(command=["sh", "-c", script], kind="dask")
    island.start()
    island.wait_for("scratch/started")
    island.processes["main"].terminate()
    assert island.wait() == 0


def test_an_image_without_dask_says_so(island, tmp_path):
    (tmp_path / "sh").symlink_to("/bin/sh")
    island.env["PATH"] = str(tmp_path)
    assert island.run(command=["true"], kind="dask") == 127
    assert "needs 'dask'" in island.log()
