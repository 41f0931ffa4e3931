"""Real-time blocks on a cluster: ports behind Services, a receiver's lost pod, and `skerry finish`."""

import json

import yaml

from tests.cluster.harness import EXAMPLES, until
from tests.cluster.test_examples import collect
from tests.examples import checks

EXAMPLE = EXAMPLES / "realtime.yaml"


def example(name, **parameters):
    """Both blocks, under other names."""
    text = EXAMPLE.read_text().replace("name: realtime", f"name: {name}").replace("from: realtime/", f"from: {name}/")
    first, second = yaml.safe_load_all(text)
    first["spec"]["parameters"] |= parameters
    return first, second


def test_a_real_observation_is_received_and_imaged(shared, test_data, tmp_path):
    real = checks.OBSERVATIONS["vlba"]
    shared.skerry("run", EXAMPLE, "-p", f"observation={test_data / real.file}", "-p", "size=256", "-p", "cell=0.2mas")
    checks.realtime(tmp_path, collect(shared, "realtime", tmp_path))
    checks.dirty_image(tmp_path, collect(shared, "realtime-image", tmp_path), test_data / real.reference)


def test_a_receiver_killed_in_mid_observation(shared, tmp_path):
    def receiver():
        status = shared.status("killed")
        assert status.get("phase") != "Failed", status["message"]
        return status.get("stages", {}).get("receive", {})

    shared.apply(*example("killed", rate=0.7))
    stored = until(lambda: receiver().get("counters", {}).get("heaps"), what=lambda: shared.status("killed"))
    address = receiver()["addresses"]
    (pod,) = shared.running("killed", "receive")
    shared.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=1", "--wait=false")
    until(lambda: receiver().get("counters", {}).get("lostHeaps"), what=lambda: shared.status("killed"))
    assert receiver()["addresses"] == address
    shared.skerry("finish", "killed")
    shared.finish("killed-image")
    statuses = [collect(shared, name, tmp_path) for name in ("killed", "killed-image")]
    checks.realtime_after_a_kill(tmp_path, *statuses, stored)


def test_a_stream_that_carried_nothing_is_finished(shared):
    first, second = example("empty")
    first["spec"]["queues"] = {}
    (receive,) = (stage for stage in first["spec"]["stages"] if stage["name"] == "receive")
    first["spec"]["stages"] = [receive | {"with": {}, "publishes": []}]
    shared.apply(first, second)
    address = until(lambda: shared.stage("empty", "receive").get("addresses", {}).get("data"))
    assert address.split(":")[0] in [service["spec"]["clusterIP"] for service in shared.get("services")["items"]]
    shared.skerry("finish", "empty")
    result = json.loads(shared.skerry("status", "empty", "--json").stdout)["stages"]["receive"]["result"]
    assert (result["ended"], result["heaps"]) == ("finished", 0)
    assert "the stream carried no visibilities" in shared.finish("empty-image", "Failed")["message"]
