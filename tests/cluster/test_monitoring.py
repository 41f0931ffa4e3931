"""What the operator shows those who run it."""

import json
import re
import ssl
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import urllib3

from skerry import Client
from skerry_console.web.server import serve
from tests.cluster.harness import BUSYBOX, SKERRY, block, python, run, shell, until
from tests.web.site import Site


def fetch(url, authority=None):
    trust = HTTPSHandler(context=ssl.create_default_context(cadata=authority))
    return build_opener(ProxyHandler({}), trust).open(url, timeout=30).read().decode()


def ask_operator(release, pod, method, path, token="", port=8443, body=None):
    """As Prometheus does: at the pod's address, with the Service's name and the authority from its Secret."""
    trust = ssl.create_default_context(cadata=release.secret("skerry-api-metrics")["ca.crt"])
    name = f"skerry-api.{release.namespace}.svc"
    headers = {"X-Skerry-Token": token} if body else {"Authorization": f"Bearer {token}"}
    with urllib3.HTTPSConnectionPool(pod["status"]["podIP"], port, ssl_context=trust, server_hostname=name) as pool:
        return pool.request(method, path, body=body, headers=headers, timeout=30)


def test_metrics_logs_and_events_tell_of_a_block(shared):
    shared.run(block("measured", shell("a", "echo hunter2; exit 3")), "Failed")
    pod, token = shared.operators()[0], shared.secret("skerry-api-metrics")["token"]
    for path, given in (("/metrics", ""), ("/v1/health", ""), ("/v1/blocks", ""), ("/v1/blocks", token)):
        assert ask_operator(shared, pod, "GET", path, given).status == 401
    metrics = ask_operator(shared, pod, "GET", "/metrics", token).data.decode()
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
