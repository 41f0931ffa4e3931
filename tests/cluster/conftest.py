import os

import pytest

from tests.cluster.harness import ON_SHARED_STORAGE, OPERATOR, Release, run

DEADLINES = ("engines.cannotStartDeadline=10", "engines.startDeadline=60")


@pytest.fixture(scope="session", autouse=True)
def cluster():
    """The cluster that was named for these tests. The current context is never taken on trust."""
    if not (context := os.environ.get("SKERRY_TEST_CONTEXT")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No test cluster is named: use `make test-cluster`.")
    assert run("kubectl", "config", "current-context").stdout.strip() == context


@pytest.fixture(scope="session")
def lab():
    """Runs the lab cluster's own commands, such as `stop-node 2`."""
    if not (folder := os.environ.get("SKERRY_TEST_LAB")):
        pytest.skip("This test needs the lab cluster.")
    return lambda *arguments, **options: run(f"{folder}/cluster", *arguments, **options)


@pytest.fixture(scope="session")
def default():
    """The chart with no values but its image."""
    with Release.installed() as release:
        yield release


@pytest.fixture(scope="session")
def shared(lab):
    with Release.installed(*ON_SHARED_STORAGE, *DEADLINES) as release:
        yield release


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    for release in getattr(item, "funcargs", {}).values() if report.failed else ():
        if isinstance(release, Release):
            log = release.kubectl("logs", "-l", OPERATOR, "-c", "operator", "--tail=40", check=False, timeout=30)
            report.sections.append(("the operator's log", log.stdout + log.stderr))
    return report
