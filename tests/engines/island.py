"""The least of a launcher: starts an engine's members as process groups in a temporary island."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

from skerry_engines.kinds import members, private_files
from skerry_model.engine import CONFIG_FILE, OUTCOME_FILE, PRIVATE_FOLDER, RESULT_FILE, EngineConfig, Outcome
from skerry_operator.launchers.supervisors import FROM_ANY_FOLDER
from tests.waiting import wait_until

BIN = Path(sys.executable).parent
DEADLINE = 30


def engine_config(**fields):
    return EngineConfig(
        **{"name": "test-1", "block": "survey", "stage": "solve", "instance": "solve", "attempt": 1} | fields
    )


class Island:
    def __init__(self, path, code):
        self.path = path
        self.code = code
        self.env = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(code),
            "SKERRY_HOST": "127.0.0.1",
        }
        self.members = {}
        self.processes = {}
        self._started = []
        code.mkdir(exist_ok=True)
        for folder in (PRIVATE_FOLDER, "in", "out", "scratch"):
            (path / folder).mkdir(parents=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for name in self.processes:
            print(f"--- {name}\n{self.log(name)}")

    def lay(self, source=None, *, local=False, **fields):
        """`source` becomes the module `stage`, whose `main` is the function unless the fields say otherwise."""
        if source is not None:
            (self.code / "stage.py").write_text(textwrap.dedent(source))
        if "command" not in fields:
            fields.setdefault("python", "stage:main")
        engine = engine_config(**fields)
        if engine.kind == "mpi" and not local:
            # UCX's TCP cannot keep to loopback, so here ranks in different members talk over libfabric's.
            self.env |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
        for name in engine.outputs:
            (self.path / "out" / name).mkdir()
        (self.path / CONFIG_FILE).write_text(engine.model_dump_json())
        for name, content in private_files(engine).items():
            (self.path / PRIVATE_FOLDER / name).write_bytes(content)
        self.members = {
            member.name: member
            for member in members(engine, python=sys.executable, local=local, supervisor=FROM_ANY_FOLDER)
        }

    def start(self, *names, prefix=(), env=None):
        """Start these members, or all of them with the first one last."""
        for name in names or reversed(self.members):
            member = self.members[name]
            with self._log_file(name).open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    [*prefix, *member.command],
                    cwd=self.path,
                    env=self.env | member.env | (env or {}),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._started.append(self.processes[name])

    def wait(self, name="main"):
        return self.processes[name].wait(DEADLINE)

    def run(self, source=None, **fields):
        self.lay(source, **fields)
        self.start()
        return self.wait()

    def kill(self, name):
        os.killpg(self.processes[name].pid, signal.SIGKILL)
        self.wait(name)

    def wait_for(self, path):
        wait_until((self.path / path).exists, DEADLINE)

    def log(self, name="main"):
        return self._log_file(name).read_text()

    def _log_file(self, name):
        return self.path.with_name(f"{self.path.name}.{name}.log")

    @property
    def result(self):
        return json.loads((self.path / RESULT_FILE).read_bytes())

    @property
    def outcome(self):
        return Outcome.model_validate_json((self.path / OUTCOME_FILE).read_bytes())
