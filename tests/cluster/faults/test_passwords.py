"""A password in a URL is in none of what a release stores."""

import json

import pytest

from tests.cluster.harness import LAB_BRIDGE, block, python, shell, until
from tests.services.web import guarded_server

pytestmark = pytest.mark.faults

PASSWORD = "hunter2-of-the-archive"


def test_a_password_reaches_its_stages_but_not_etcd_the_buffer_or_a_backup(shared):
    with guarded_server("ann", PASSWORD, b"stars", LAB_BRIDGE) as host:
        url = f"http://ann:${{{{ parameters.pw }}}}@{host}/sky"
        inputs = {"a": {"url": f"http://ann:{PASSWORD}@{host}/sky"}, "b": {"url": f"{url}2"}}
        stages = (
            shell("fetch", "cat in/a/* in/b/* > out/x/both", inputs=inputs, outputs={"x": {"product": True}}),
            python("given", "measure_when_told", **{"with": {"text": url}}),
        )
        shared.apply(block("passwords", *stages, parameters={"pw": PASSWORD}))
        (pod,) = shared.running("passwords", "given")
        until(lambda: shared.status("passwords").get("products"), what=lambda: shared.status("passwords"))

    def assert_is_nowhere():
        assert PASSWORD not in json.dumps(shared.stored())
        assert not shared.inside("grep", "-rlaF", PASSWORD, "/buffer", check=False)

    assert_is_nowhere()
    save = "python -m skerry_operator.backup save > /tmp/backup"
    counts = shared.inside("sh", "-ec", f"{save}; grep -acF {PASSWORD} /tmp/backup || :; grep -acF {host} /tmp/backup")
    assert counts.split()[0] == "0"
    shared.kubectl("exec", pod["metadata"]["name"], "--", "touch", "scratch/go")
    status = shared.finish("passwords")
    assert shared.read(status, "fetch.x", "both") == "starsstars"
    assert status["stages"]["given"]["result"] == len(f"http://ann:{PASSWORD}@{host}/sky")
    assert_is_nowhere()
