"""Every kind of engine runs for a long time, while nodes are drained and services restart."""

import os
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cluster.faults.disruptions import FAULTS, Disruptions, persistently
from tests.cluster.faults.sabotage import DISK_CLASS
from tests.cluster.faults.soak_blocks import Blocks
from tests.cluster.faults.soak_report import Report
from tests.cluster.faults.workloads import KINDS, PROGRAMS
from tests.cluster.harness import ENGINES, Release

SEED = os.environ.get("SKERRY_SOAK_SEED", "1")
MINUTES = float(os.environ.get("SKERRY_SOAK_MINUTES", "20"))
CHOSEN_FAULTS = os.environ.get("SKERRY_SOAK_FAULTS", ",".join(FAULTS)).split(",")

pytestmark = [pytest.mark.faults, pytest.mark.soak, pytest.mark.timeout(MINUTES * 60 + 1800)]

_VALUES = (
    *(f"{claim}.storageClass=shared" for claim in ("buffer", "etcd", "kafka")),  # which can follow a drained pod
    "buffer.accessMode=ReadWriteMany",
    "expiry.succeeded=20s",
    *DISK_CLASS,
)
_LIST_ACLS = """
import os
from kafka.admin import ACLFilter, ACLOperation, ACLPermissionType, ACLResourcePatternType
from kafka.admin import ResourcePatternFilter, ResourceType
from skerry_queues.kafka_clients import Clients
anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
with Clients(os.environ).admin() as admin:
    for acl in admin.describe_acls(ACLFilter(None, None, ACLOperation.ANY, ACLPermissionType.ANY, anything))[0]:
        if acl.permission_type != ACLPermissionType.DENY:  # which marks a user that waits for another block
            print(acl)
"""


def inventory(release, buffer):
    """All that a block can leave behind, but for its products and what was rescued from it."""

    def names(*what):
        return release.kubectl("get", *what, "-o", "name", timeout=30).stdout.split()

    return {
        *names("pb,services,secrets,configmaps,networkpolicies,pvc", "-l", "app.kubernetes.io/component!=kafka"),
        *names("pods", "-l", ENGINES),
        *(f"key {key}" for key in release.stored() if not key.startswith("/skerry/catalogue/")),
        *(f"topic {topic}" for topic in release.topics()),
        *release.inside("python", "-c", _LIST_ACLS, timeout=90).splitlines(),
        *(f"folder {path}" for folder in ("blocks", "trash") for path in buffer.glob(f"{folder}/*")),
    }


def assert_nothing_is_left(release, buffer, before):
    left = inventory(release, buffer) - before
    assert not left, "\n".join(sorted(left))


def faults_in_mid_work(disruptions):
    return sum(len(engines) >= 2 for engines in disruptions.at_work)


def counts(blocks, disruptions, report):
    def listed(counter):
        return ", ".join(f"{name} {count}" for name, count in sorted(counter.items()))

    lines = [f"seed {SEED}, {MINUTES:g} minutes: {blocks.endings.total()} blocks, {len(report.problems)} problems"]
    for kind in KINDS:
        endings = {ending: count for (each, ending), count in blocks.endings.items() if each == kind}
        lines.append(f"  {kind}: {listed(endings)}; compared {blocks.compared[kind]}; restarts {blocks.restarts[kind]}")
    at_work = [engines.total() for engines in disruptions.at_work] or [0]
    lines += [
        f"blocks whose products were compared: {blocks.compared.total()}",
        f"faults: {listed(disruptions.counts)}",
        f"faults with engines of several kinds at work: {faults_in_mid_work(disruptions)}"
        f" of {len(disruptions.at_work)}",
        f"engines at work at a fault: least {min(at_work)}, median {statistics.median(at_work):g}, most {max(at_work)}",
        f"engines at work, summed over the faults: {listed(sum(disruptions.at_work, Counter()))}",
        f"restarts of engines: {blocks.restarts.total()}",
        f"the operator took the lead {report.times_logged(' leads')} times,"
        f" and crashed {report.times_logged('the operator stops')} times",
    ]
    return "\n".join(lines)


def test_routine_operations_change_no_product_and_leave_nothing_behind(lab, capsys):
    with Release.installed(*_VALUES) as release, capsys.disabled():
        release.skerry("upload", PROGRAMS)
        volume = release.get("pv", release.get("pvc", "skerry-buffer")["spec"]["volumeName"])
        buffer = Path(volume["spec"]["hostPath"]["path"])
        before = persistently(lambda: inventory(release, buffer))
        report = Report(release, Path(tempfile.mkdtemp(prefix=f"skerry-soak-{SEED}-")))
        print(f"\nThe report is {report.path}")
        blocks = Blocks(release, report, buffer, SEED)
        disruptions = Disruptions(release, lab, report, SEED, CHOSEN_FAULTS, blocks.engines_at_work)

        stop, end = threading.Event(), time.monotonic() + MINUTES * 60
        with ThreadPoolExecutor(1) as pool:
            faults = pool.submit(disruptions.run, stop)
            try:
                while (more := time.monotonic() < end) or blocks.live:
                    if not more:
                        stop.set()
                        blocks.delete_those_that_ended()
                    blocks.step(more=more)
                    report.collect_log()
                    time.sleep(2)  # each step is several calls to the cluster
            finally:
                stop.set()
        with report.checking("the faults stopped"):
            faults.result()
        with report.checking("left behind"):
            persistently(lambda: assert_nothing_is_left(release, buffer, before), 90)
        blocks.compare_again()
        report.note(counts(blocks, disruptions, report))

    assert not report.problems, "\n".join([*report.problems, f"See {report.path}"])
    if MINUTES >= 20:
        assert faults_in_mid_work(disruptions) > len(disruptions.at_work) / 2
        assert set(blocks.compared) == set(KINDS) and set(+disruptions.counts) >= set(CHOSEN_FAULTS)
        assert {ending for _, ending in blocks.endings} == {"expired", "deleted after its end", "deleted in mid-run"}
