"""Global queues, `skerry queue` and the cache, on a cluster."""

import json

from tests.cluster.harness import block


def test_a_command_answers_the_outside_through_global_queues(default):
    relay = "skerry queue tail orders --count 2 | skerry queue put own"
    stages = [
        {"name": "first", "command": ["sh", "-c", relay], "subscribes": ["orders"], "publishes": ["own"]},
        {
            "name": "second",
            "command": ["sh", "-c", "skerry queue tail own | skerry queue put answers --key k"],
            "subscribes": ["own"],
            "publishes": ["answers"],
        },
    ]
    queues = {"orders": {"global": True}, "answers": {"global": True, "overflow": "drop"}, "own": {}}
    default.skerry("queue", "put", "orders", input='"before the run"\n')
    default.apply(block("answering", *stages, type="realtime", queues=queues))
    default.running("answering", "first")
    default.skerry("queue", "put", "orders", input="1\n")
    assert default.skerry("queue", "tail", "answering/own", "--from-start", "--count", "1", timeout=120).stdout == "1\n"
    default.skerry("queue", "put", "orders", input="[2]\n")
    default.finish("answering")

    default.skerry("delete", "answering")
    lines = default.skerry("queue", "tail", "answers", "--from-start", "--count", "2", "--full", timeout=120).stdout
    answers = [(each["sender"], each["key"], each["value"]) for each in map(json.loads, lines.splitlines())]
    assert answers == [("answering/second", "k", 1), ("answering/second", "k", [2])]


def test_a_cache_is_filled_and_reached_from_another_pod(default):
    client = 'redis-cli -u "$SKERRY_CACHE_URL" --cacert "$SKERRY_CACHE_CA"'
    script = f"{client} get code/functions.py | head -c -1 | cmp - in/code/functions.py"
    stage = {
        "name": "look",
        "command": ["sh", "-ec", script],
        "engine": {"cache": {"inputs": ["code"]}},
        "inputs": {"code": {"url": "functions.py"}},
    }
    assert default.run(block("cached", stage))["stages"]["look"]["attempts"] == 1
