"""Keeps blocks coming and going, and checks each. Products are read from the lab's disk, which no outage hides."""

import json
import os
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.faults.disruptions import CALL_FAILED, shuffled_rounds
from tests.cluster.faults.workloads import KINDS, ROWS, Workload, workload

_AT_ONCE = 6
# Work must outlast an engine's start, or faults would miss it. From its third attempt an engine hurries, so that it
# ends between two drains, and its budget of 10 losses holds.
_PAUSES = (0.75, 0.75, 0.1)
_LAST_ROW = 2  # seconds ago at most, for an engine to count as working
_TO_END, _TO_GO = 480, 300  # seconds, after which a block counts as hung
_FATES = ("expired", "expired", "expired", "deleted after its end", "deleted in mid-run")


@dataclass
class _Block:
    name: str
    kind: str
    work: Workload
    fate: str
    delay: float
    """Seconds from its start to its deletion in mid-run."""
    deadline: float
    created: bool = False
    started_at: float | None = None
    ended: bool = False
    wrong: bool = False


class Blocks:
    def __init__(self, release, report, buffer, seed):
        self.endings, self.compared, self.restarts = Counter(), Counter(), Counter()
        self.live = {}
        self._release, self._report, self._buffer = release, report, buffer
        self._chance = random.Random(f"blocks {seed}")
        self._kinds = shuffled_rounds(self._chance, KINDS)
        self._all = []

    @property
    def running(self):
        return sum(not block.ended for block in self.live.values())

    def engines_at_work(self):
        """How many engines are between their first row and their last, by the kind of their block."""
        found = Counter()
        for folder, _, files in os.walk(self._buffer / "blocks"):
            with suppress(FileNotFoundError):
                if "working" in files and Path(folder, "working").stat().st_mtime > time.time() - _LAST_ROW:
                    found[Path(folder).relative_to(self._buffer).parts[1].split("-")[1]] += 1
        return found

    def step(self, *, more):
        """What an outage prevents is tried again at the next step."""
        while more and self.running < _AT_ONCE:
            self._plan()
        try:
            found = {each["metadata"]["name"]: each for each in self._report.get("pb")}
        except CALL_FAILED:
            found = None
        for block in list(self.live.values()):
            if found is not None:
                with suppress(*CALL_FAILED):
                    self._advance(block, found.get(block.name))
            if block.name in self.live and time.monotonic() > block.deadline:
                self._give_up(block)

    def delete_those_that_ended(self):
        """So that the tidy-up need not wait for their expiry."""
        for block in self.live.values():
            if block.ended and block.fate == "expired":
                block.fate = "deleted after its end"

    def compare_again(self):
        """Products outlast their blocks. One that was deleted in mid-run may have none, but never a wrong one."""
        for block in self._all:
            if not block.wrong:
                self._compare(block, required=block.fate != "deleted in mid-run")

    def _plan(self):
        chance, number = self._chance, len(self._all)
        kind, fate, delay, pick = next(self._kinds), chance.choice(_FATES), chance.uniform(0, 20), chance.random()
        if number < len(KINDS) and fate == "deleted in mid-run":  # each kind has a product compared
            fate = "expired"
        # Its source may be running, or have expired long ago.
        sources = [each for each in self._all if each.fate != "deleted in mid-run" and not each.wrong]
        kind = "command" if kind == "from" and not sources else kind
        name, source = f"b{number}-{kind}", sources[int(pick * len(sources))].work if sources else None
        work = workload(kind, name, source=source, pauses=_PAUSES)
        block = _Block(name, kind, work, fate, delay, time.monotonic() + _TO_END)
        self.live[name] = block
        self._all.append(block)

    def _advance(self, block, resource):
        if resource is None and not block.created:
            self._kubectl("create", "-f", "-", input=json.dumps(block.work.manifest))
            block.created = True
            return
        block.created = True
        if resource is None:
            if not block.ended:  # it has expired unseen
                self._end(block, {"phase": "Succeeded"})
            self.endings[block.kind, "wrong" if block.wrong else block.fate] += 1
            del self.live[block.name]
            return
        status, now = resource.get("status", {}), time.monotonic()
        stages = status.get("stages", {})
        if status.get("phase") == "Running":
            block.started_at = block.started_at or now
        if not block.ended:
            if status.get("phase") in ("Succeeded", "Failed", "Cancelled"):
                self._end(block, status)
            elif block.fate == "deleted in mid-run" and block.started_at and now > block.started_at + block.delay:
                block.ended, block.deadline = True, now + _TO_GO
            elif stages.get("receive", {}).get("progress", {}).get("done", 0) >= ROWS:
                self._kubectl("patch", "pb", block.name, "--type=merge", "-p", '{"spec": {"finish": true}}')
        if block.ended and (block.wrong or block.fate != "expired") and "deletionTimestamp" not in resource["metadata"]:
            self._kubectl("delete", "pb", block.name, "--wait=false")

    def _end(self, block, status):
        block.ended, block.deadline = True, time.monotonic() + _TO_GO
        block.fate = block.fate.replace("in mid-run", "after its end")
        for stage in status.get("stages", {}).values():
            self.restarts[block.kind] += max(0, stage.get("attempts", 0) - sum(stage.get("instances", {}).values()))
        self._report.note(f"{block.name}: {status['phase']}")
        if status["phase"] != "Succeeded":
            self._fault(block, f"is {status['phase']}: {status.get('message')}")
        else:
            self._compare(block, required=True)
            self.compared[block.kind] += 1

    def _compare(self, block, *, required):
        records = list(self._buffer.glob(f"products/{block.name}/*/*/product.json"))
        wanted = ["last.x", "receive.x"] if block.kind == "realtime" else ["last.x"]
        if required and (names := sorted(record.parent.name for record in records)) != wanted:
            self._fault(block, f"has the products {names}")
        for data in (record.with_name("data") for record in records):
            files = {str(file.relative_to(data)): file.read_text() for file in data.rglob("*") if file.is_file()}
            if files != {"rows": block.work.rows}:
                self._fault(block, f"has a wrong product in {data}", f"{files}\nin place of\n{block.work.rows!r}\n")

    def _give_up(self, block):
        if block.ended:
            self._fault(block, f"is still there {_TO_GO} s after its end or deletion")
            self.endings[block.kind, "wrong"] += 1
            del self.live[block.name]
        else:
            self._fault(block, f"has not ended in {_TO_END} s")
            block.ended, block.created, block.deadline = True, True, time.monotonic() + _TO_GO

    def _fault(self, block, text, details=""):
        block.wrong = True
        self._report.problem(f"{block.name} {text}", block.name, details)

    def _kubectl(self, *arguments, **options):
        self._release.kubectl(*arguments, timeout=30, **options)
