"""Evaluates expressions in a process whose time and memory are capped.

CEL has no limit on either, and a line of it can ask for terabytes. In the operator, that would stop every block.
"""

import atexit
import json
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic import JsonValue

from skerry_model import limits

_COMMAND = [sys.executable, "-P", "-m", "skerry_model.expressions.evaluator"]


class _Confined:
    """The process, which starts on first use, and again after an expression has overstepped."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._end)

    def evaluate(self, source: str, variables: Mapping[str, JsonValue]) -> JsonValue:
        """Raises ValueError with what is wrong."""
        with self._lock:
            try:
                line = self._ask(pickle.dumps((source, variables)))  # JSON would turn whole-number keys into text
            except BaseException:  # or the next question would get this one's answer
                self._end()
                raise
            if not line.endswith(b"\n"):
                self._end()
                seconds, size = limits.EXPRESSION_SECONDS, limits.EXPRESSION_MEMORY >> 20
                raise ValueError(f"an expression may take at most {seconds} s of CPU and {size} MiB of memory")
        answer: dict[str, JsonValue] = json.loads(line)
        if "fault" in answer:
            raise ValueError(answer["fault"])
        return answer["value"]

    def _ask(self, question: bytes) -> bytes:
        if self._process is None or self._process.poll() is not None:
            self._end()
            pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
            self._process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True)
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(question)
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


evaluate_confined = _Confined().evaluate


def serve(evaluate: Callable[[str, Mapping[str, JsonValue]], JsonValue]) -> None:
    """The process's own side. It dies of the timer's signal, a MemoryError, or the end of its input."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS caps no memory
        resource.setrlimit(resource.RLIMIT_DATA, (limits.EXPRESSION_MEMORY,) * 2)
    while True:
        source, variables = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, limits.EXPRESSION_SECONDS)
        try:
            answer = {"value": evaluate(source, variables)}
        except ValueError as error:
            answer = {"fault": str(error)}
        print(json.dumps(answer), flush=True)
