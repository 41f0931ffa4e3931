"""A user's folder, and the real `skerry` command run in it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.waiting import wait_until

SKERRY = str(Path(sys.executable).with_name("skerry"))


def manifest(spec, name="demo"):
    head = f"apiVersion: skerry.dev/v1alpha1\nkind: ProcessingBlock\nmetadata: {{name: {name}}}\nspec:\n"
    return head + textwrap.indent(textwrap.dedent(spec).strip("\n"), "  ") + "\n"


def capped(*arguments, **options):
    """Runs `skerry` with 1 GiB of memory and 30 s of CPU time for each process."""
    command = ["sh", "-c", 'ulimit -d 1048576 && ulimit -t 30 && exec "$@"', "sh", SKERRY, *arguments]
    return subprocess.run(command, text=True, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Project:
    """Programs find the folder as $HERE, so that a test can leave them signs and read theirs."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {key: value for key, value in os.environ.items() if key not in ("SKERRY_HOME", "NO_COLOR")}
        self.env |= {"HERE": str(folder), "KUBECONFIG": str(folder / "no-kubeconfig")}
        self._started = []

    def __truediv__(self, path):
        return self.folder / path

    def write(self, path, content=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(textwrap.dedent(content))
        return self / path

    def block(self, spec=None, file="block.yaml", **named):
        specs = named or {"demo": spec}
        self.write(file, "---\n".join(manifest(each, name) for name, each in specs.items()))

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": self.env} | options
        self._started.append(subprocess.Popen([SKERRY, *arguments], cwd=self.folder, **options))
        return self._started[-1]

    def finish(self, process, code=0):
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == code, stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, code, stdout, stderr)

    def skerry(self, *arguments, code=0):
        return self.finish(self.start(*arguments), code)

    def json(self, *arguments, code=0):
        return [json.loads(line) for line in self.skerry(*arguments, "--json", code=code).stdout.splitlines()]

    def run(self, spec, *arguments, code=0):
        self.block(spec)
        (status,) = self.json("run", "block.yaml", *arguments, code=code)
        return status

    def rerun(self, *arguments, code=0):
        (status,) = self.json("rerun", "demo", *arguments, code=code)
        return status

    def sign(self, name):
        """What a program wrote to this file, once it has written a whole line."""
        return wait_until(
            lambda: (self / name).exists() and (text := (self / name).read_text()).endswith("\n") and text
        )

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()


def of_stages(status, field):
    return {name: stage[field] for name, stage in status["stages"].items()}


def delivered(status, product, file):
    return Path(status["products"][product], file).read_text()
