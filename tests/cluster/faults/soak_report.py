"""Gathers what goes wrong in a long run, with its evidence, in files that are written as the run goes."""

import json
import subprocess
import threading
import time
import traceback
from contextlib import contextmanager

from tests.cluster.harness import OPERATOR

_CALL = 30  # seconds


class Report:
    def __init__(self, release, folder):
        self.problems = []
        self.path, self._log = folder / "report.txt", folder / "operator.log"
        self._release, self._logged, self._writing = release, {}, threading.Lock()

    def note(self, text, details=""):
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {text}\n"
        with self._writing, self.path.open("a") as file:
            file.write(line + details)
        print(line, end="", flush=True)

    def problem(self, text, block=None, details=""):
        self.problems.append(text)
        self.collect_log()
        evidence = {"pods": self.ask("get", "pods", "-o", "wide")}
        if block:
            evidence |= {
                "resource": self.ask("get", "pb", block, "-o", "yaml"),
                "events": _output(self._release.skerry, "events", block, "--json"),
                "its pods": self.ask("describe", "pods", "-l", f"skerry.dev/block={block}"),
            }
        evidence["the operator's log"] = "\n".join(list(self._logged)[-100:])
        self.note(f"PROBLEM: {text}", details + "".join(f"\n--- {key}\n{value}\n" for key, value in evidence.items()))

    @contextmanager
    def checking(self, what):
        """An exception is a problem, and the run goes on."""
        try:
            yield
        except Exception as error:
            self.problem(f"{what}: {error!s:.500}", details=traceback.format_exc())

    def collect_log(self):
        """Must be called at least once a minute."""
        options = "-c", "operator", "--prefix", "--timestamps", "--since=90s", "--tail=-1"
        lines = [line for line in self.ask("logs", "-l", OPERATOR, *options).splitlines() if line.startswith("[pod/")]
        with self._writing, self._log.open("a") as file:
            file.writelines(f"{line}\n" for line in lines if line not in self._logged)
            self._logged |= dict.fromkeys(lines)

    def times_logged(self, text):
        return sum(text in line for line in list(self._logged))

    def ask(self, *arguments):
        """What kubectl says, even if it fails."""
        return _output(self._release.kubectl, *arguments)

    def get(self, *what):
        """The objects. Unlike `Release.get`, it soon gives up on a silent API server."""
        return json.loads(self._release.kubectl("get", *what, "-o", "json", timeout=_CALL).stdout)["items"]


def _output(command, *arguments):
    try:
        done = command(*arguments, check=False, timeout=_CALL)
    except subprocess.TimeoutExpired as error:
        return str(error)
    return done.stdout + done.stderr
