"""The node that holds the default install's buffer is drained, which takes the operator with the engines."""

import pytest

from tests.cluster.faults.disruptions import drain_and_uncordon
from tests.cluster.faults.workloads import PROGRAMS, workload
from tests.cluster.harness import Release, until

pytestmark = [pytest.mark.faults, pytest.mark.exclusive, pytest.mark.timeout(900)]


def test_a_drain_completes_and_the_run_goes_on(lab):
    work = workload("python", "drained", hold=True)
    with Release.installed() as release:
        release.skerry("upload", PROGRAMS)
        release.apply(work.manifest)
        (pod,) = release.running("drained", "last")
        until(lambda: release.inside("find", "/buffer/blocks", "-name", "halfway", check=False))
        drain_and_uncordon(pod["spec"]["nodeName"])
        status = release.finish("drained", timeout=400)
        assert (release.read(status, "last.x", "rows"), status["stages"]["last"]["attempts"]) == (work.rows, 2)
