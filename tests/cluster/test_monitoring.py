"""What the operator shows those who run it."""

import json
import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from skerry import Client
from skerry_console.web.server import serve
from tests.cluster.harness import BUSYBOX, SKERRY, block, python, run, shell, until
from tests.web.site import Site


def fetch(url, **headers):
    return build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=30).read().decode()


def test_metrics_logs_and_events_tell_of_a_block(shared):
    shared.run(block("measured", shell("a", "echo hunter2; exit 3")), "Failed")
    url = f"http://{shared.operators()[0]['status']['podIP']}:8080"
    for path in ("/metrics", "/v1/blocks", "/v1/health"):
        with pytest.raises(HTTPError, match="401"):
            fetch(url + path)
    metrics = fetch(f"{url}/metrics", Authorization=f"Bearer {shared.inside('printenv', 'SKERRY_API_TOKEN').strip()}")
    assert "skerry_leader 1.0" in metrics and re.search(r'skerry_blocks_ended_total\{phase="Failed"\} [1-9]', metrics)

    log = shared.kubectl("logs", "deployment/skerry-operator", "-c", "operator").stdout
    lines = [json.loads(line) for line in log.splitlines() if '"block": "measured"' in line]
    assert [(line["message"], line.get("code")) for line in lines] == [
        ("Launched", None),
        ("Exited", 3),
        ("Ended", None),
    ]
    assert "hunter2" not in log
    until(lambda: re.search(r"Warning\s+Failed.*exit code 3", shared.kubectl("describe", "pb", "measured").stdout))


def test_the_doctor_names_what_is_missing(shared):
    assert "fault" not in shared.skerry("doctor").stdout
    elsewhere = run(SKERRY, "doctor", "--namespace", "kube-public", check=False)
    assert elsewhere.returncode == 1 and "Skerry is not installed in the namespace 'kube-public'" in elsewhere.stdout


def test_a_dask_dashboard_is_reached_through_a_forwarded_port(shared):
    shared.apply(block("dashboard", python("work", "report_and_wait", engine={"kind": "dask", "dashboard": True})))
    until(lambda: shared.stage("dashboard", "work").get("progress"))
    with Client(namespace=shared.namespace) as client:
        assert "Dask" in fetch(client.dashboard("dashboard", "work"))
        assert client.buffer().blocks["dashboard"] > 0
    shared.kubectl("delete", "pb", "dashboard")


def test_the_console_submits_and_reruns_on_a_cluster(shared, tmp_path):
    with Client(namespace=shared.namespace) as client, serve(client, tmp_path, cluster=shared.namespace) as console:
        site = Site(client, console, tmp_path)
        site.submit("from-console", f"stages: [{{name: a, image: '{BUSYBOX}', command: [echo, hello]}}]")
        shared.finish("from-console")
        site.json("POST", "/api/blocks/from-console/rerun?from=a")
        until(lambda: (status := shared.status("from-console"))["run"] == 2 and status["phase"] == "Succeeded")
        assert "from-console" in [each["name"] for each in site.json("GET", "/api/blocks")]
