"""Other orchestrators, given work that does nothing. Each has an environment of its own in the user's cache folder.

    python -m benchmarks.peers

installs them beforehand, for a benchmark that will run where nothing can be fetched.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.services.ports import free_ports

DALIUGE, SNAKEMAKE = "daliuge-engine==6.6.0", "snakemake==9.27.2"
CORES = 2

_LOOPBACK = "127.0.0.1"
# It looks up this machine's name for its log files, which could ask a name server.
_DLG = f"import socket; socket.gethostname = lambda: {_LOOPBACK!r}; from dlg.common.tool import run; run()"
_SESSION_FINISHED, _APP_FINISHED = 4, 2


@dataclass(frozen=True)
class Work:
    """Steps that each wait for the one before, or that all may run at once."""

    steps: int
    chained: bool

    def __str__(self) -> str:
        return f"{'chain' if self.chained else 'fan-out'} of {self.steps:,}"


def installed(requirement: str) -> Path:
    """The folder of the peer's programs."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "skerry-peers" / requirement.replace("==", "-")
    if not (whole := folder / "installed").exists():
        uv = Path(sys.executable).with_name("uv")
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder / "bin/python"]
        subprocess.run([*install, requirement], check=True)
        whole.touch()
    return folder / "bin"


def snakemake(work: Work, folder: Path) -> float:
    """The seconds of the whole command, with its limit on jobs a second lifted, since Skerry has none."""
    if work.chained:
        goal = f"'done/{work.steps - 1}'"
        needs = "lambda wildcards: [f'done/{int(wildcards.n) - 1}'] if int(wildcards.n) else []"
    else:
        goal, needs = f"expand('done/{{n}}', n=range({work.steps}))", "[]"
    rules = f"rule all:\n input: {goal}\nrule step:\n input: {needs}\n output: touch('done/{{n}}')\n shell: 'true'\n"
    (folder / "Snakefile").write_text(rules)
    command = [installed(SNAKEMAKE) / "snakemake", "--cores", str(CORES), "--max-jobs-per-timespan=100000/1s"]
    began = time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": str(folder)}, check=True, capture_output=True
    )
    seconds = time.perf_counter() - began
    assert len(list((folder / "done").iterdir())) == work.steps
    return seconds


def daliuge(work: Work, folder: Path) -> float:
    """The seconds from deploying a graph, which a new node manager has already been given, until it has finished."""
    with _node_manager(folder) as sessions:
        _run_session(sessions, "warm-up", Work(1, chained=True))
        return _run_session(sessions, "timed", work)


@contextmanager
def _node_manager(folder: Path) -> Iterator[str]:
    """Its three ports are on loopback. Only `dlg daemon`, which is not started, announces itself by zeroconf."""
    rest, rpc, events = free_ports("rest", "rpc", "events").values()
    options = f"nm -H {_LOOPBACK} -P {rest} --rpc_port {rpc} --event_port {events} -t {CORES}".split()
    command = [installed(DALIUGE) / "python", "-c", _DLG, *options]
    env = os.environ | {"DLG_ROOT": str(folder)}
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=env, stdout=log, stderr=log) as manager:
        try:
            while not _listens(rest):
                assert manager.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            yield f"http://{_LOOPBACK}:{rest}/api/sessions"
        finally:
            manager.kill()


def _listens(port: int) -> bool:
    with suppress(ConnectionRefusedError), socket.create_connection((_LOOPBACK, port)):
        return True
    return False


def _run_session(sessions: str, name: str, work: Work) -> float:
    data = {"categoryType": "Data", "dropclass": "dlg.data.drops.memory.InMemoryDROP"}
    app = {"categoryType": "Application", "dropclass": "dlg.apps.bash_shell_app.BashShellApp", "command": "true"}
    graph: list[dict[str, object]] = [{"oid": f"data{n}", **data} for n in range(work.steps + 1)]
    graph += [
        {"oid": f"app{n}", "inputs": [f"data{n if work.chained else 0}"], "outputs": [f"data{n + 1}"], **app}
        for n in range(work.steps)
    ]
    _call(sessions, {"sessionId": name})
    _call(f"{sessions}/{name}/graph/append", graph)
    began = time.perf_counter()
    _call(f"{sessions}/{name}/deploy", b"completed=data0")
    while _call(f"{sessions}/{name}/status") < _SESSION_FINISHED:
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    drops = _call(f"{sessions}/{name}/graph/status").values()
    assert sum(drop.get("execStatus") == _APP_FINISHED for drop in drops) == work.steps, "some of its apps failed"
    return seconds


def _call(url: str, body: object = None) -> Any:
    """Bytes are sent as a form, and anything else as JSON."""
    if body is None or isinstance(body, bytes):
        request = urllib.request.Request(url, body)
    else:
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.loads(answer.read() or "null")


if __name__ == "__main__":
    for peer in (DALIUGE, SNAKEMAKE):
        print(f"{peer} is in {installed(peer).parent}")
