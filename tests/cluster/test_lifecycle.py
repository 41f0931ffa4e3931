"""Submitting, watching, cancelling, rerunning and deleting."""

import json
import os
import re
import signal
import subprocess

import yaml

from tests.cluster.faults.webhook import admission_webhook
from tests.cluster.harness import ROOT, block, python, shell, until


def test_the_documented_watch_shows_configs_before_pods_and_states_as_they_change(shared, tmp_path):
    recipe = re.search(r"```sh\n(.*?)```", (ROOT / "docs/configuration-database.md").read_text(), re.S)[1]
    seen = tmp_path / "watch"
    with seen.open("w") as output:
        environment = os.environ | {"NAMESPACE": shared.namespace}
        watch = subprocess.Popen(["sh", "-c", recipe], stdout=output, env=environment, start_new_session=True)
    try:
        until(
            lambda: (
                shared.skerry("delete", "probe", check=False)
                and shared.run(block("probe", shell("a", "true")))
                and seen.read_text()
            )
        )
        stored = {}

        def before_it_exists(pod):
            if pod.startswith("watched"):
                until(lambda: re.search(r"/islands/watched/a/config\n.*\n", seen.read_text()), seconds=8)
                puts = re.findall(r"(/skerry/\S+/config)\n(.+)\n", seen.read_text())
                stored.update({key: json.loads(value) for key, value in puts})

        with admission_webhook(shared, {"allowed": True}, hold=before_it_exists):
            shared.apply(
                block(
                    "watched",
                    shell("a", "until [ -e scratch/go ]; do sleep 0.1; done", env={"BAND": "7"}, outputs={"x": {}}),
                )
            )
            (pod,) = shared.running("watched", "a")

        engine, island = stored["/skerry/engines/watched/a/config"], stored["/skerry/islands/watched/a/config"]
        (container,) = pod["spec"]["containers"]
        assert (pod["metadata"]["name"], container["command"][-len(engine["command"]) :], container["image"]) == (
            engine["name"],
            engine["command"],
            engine["image"],
        )
        assert container["volumeMounts"][0]["subPath"] == island["path"]
        until(lambda: shared.stored("/skerry/engines/watched/a/status").popitem()[1]["phase"] == "Running")
        shared.kubectl("exec", pod["metadata"]["name"], "--", "touch", "scratch/go")
        shared.finish("watched")

        def phases():
            return [
                json.loads(each)["phase"]
                for each in re.findall(r"/skerry/engines/watched/a/status\n(.*)\n", seen.read_text())
            ]

        until(lambda: phases() == ["Starting", "Running", "Succeeded"], what=phases)
    finally:
        os.killpg(watch.pid, signal.SIGTERM)
        watch.wait()


def test_deleting_in_mid_run_leaves_only_the_products(shared):
    manifest = block(
        "doomed-run",
        shell("early", "echo kept > out/x/file; echo passing > out/y/file", outputs={"x": {"product": True}, "y": {}}),
        python("send", "publish_forever", publishes=["q"], inputs={"y": {"from": "early.y"}}),
        python("take", "count_messages", subscribes=["q"], engine={"kind": "mpi", "ranks": 2}),
        queues={"q": {}},
    )
    shared.apply(manifest)
    shared.running("doomed-run", "take", 2)
    status = until(lambda: (found := shared.status("doomed-run"))["products"] and found)
    assert shared.topics()

    shared.kubectl("delete", "pb", "doomed-run")
    until(lambda: [key.split("/")[2] for key in shared.stored() if "/doomed-run/" in key] == ["catalogue"])
    until(lambda: not shared.pods("doomed-run"))
    assert not shared.topics()
    assert "doomed-run" not in shared.inside("ls", "/buffer/blocks")
    assert not shared.inside("ls", "/buffer/trash")
    assert shared.read(status, "early.x", "file") == "kept\n"


def test_the_command_line_cancels_reruns_and_deletes(shared, tmp_path):
    first = shell("first", "echo one > out/x/file", outputs={"x": {}})
    second = shell("second", "echo waiting; sleep $PAUSE; cp in/x/file out/z", env={"PAUSE": "${{ parameters.pause }}"})
    second |= {"inputs": {"x": {"from": "first.x"}}, "outputs": {"z": {"product": True}}}
    manifest = block("steered", first, second, parameters={"pause": 600})
    (tmp_path / "block.yaml").write_text(yaml.safe_dump(manifest))
    shared.skerry("validate", tmp_path / "block.yaml")
    shared.apply(manifest)
    shared.running("steered", "second")
    until(lambda: "waiting" in shared.skerry("logs", "steered", "second").stdout)
    assert re.search(r"steered\s+Running", shared.skerry("list").stdout)

    edit = shared.kubectl(
        "patch", "pb", "steered", "--type=merge", "-p", '{"spec": {"parameters": {"pause": 1}}}', check=False
    )
    assert "changes only with a rerun" in edit.stderr

    shared.skerry("cancel", "steered")
    shared.finish("steered", "Cancelled")
    assert not shared.pods("steered")

    status = json.loads(shared.skerry("rerun", "steered", "-p", "pause=0", "--json").stdout)
    assert [stage["attempts"] for stage in status["stages"].values()] == [0, 1]
    shared.skerry("download", "steered", "-o", tmp_path / "products")
    assert (tmp_path / "products/second.z/file").read_text() == "one\n"

    shared.skerry("delete", "steered")
    assert "steered" not in shared.kubectl("get", "pb").stdout + shared.inside("ls", "/buffer/blocks")
    assert "second.z" in shared.skerry("products", "steered").stdout


def test_a_block_reads_the_product_of_another(shared):
    reader = shell("read", "cat in/x/file > result.json", inputs={"x": {"from": "maker/make.x"}})
    shared.apply(block("reader", reader))
    until(lambda: "waits for the block maker" in shared.status("reader").get("message", ""))
    shared.apply(block("maker", shell("make", "echo 42 > out/x/file", outputs={"x": {"product": True}})))
    assert shared.finish("reader")["stages"]["read"]["result"] == 42

    # A block that is applied with its reader, though after it, counts before the product that its namesake left.
    shared.kubectl("delete", "pb", "maker", "reader")
    maker = block("maker", shell("make", "echo 43 > out/x/file", outputs={"x": {"product": True}}))
    shared.apply(block("reader", reader), maker)
    assert shared.finish("reader")["stages"]["read"]["result"] == 43


def test_the_chart_asks_for_under_one_cpu(default):
    pods = default.get("pods", "-l", "app.kubernetes.io/component!=engine")["items"]
    requests = [each["resources"]["requests"]["cpu"] for pod in pods for each in pod["spec"]["containers"]]
    assert len(requests) == 3 and sum(int(each.removesuffix("m")) for each in requests) < 1000
