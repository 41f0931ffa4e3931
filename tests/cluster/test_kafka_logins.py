"""What a block's engines can reach in the chart's Kafka."""

import json
from base64 import b64decode

from tests.cluster.harness import OPERATOR, block, python, shell, until

_TRY = """
import json, os
from skerry_queues import BrokerUnavailable, QueueError, connect

def outcome(call):
    try:
        return call()
    except (BrokerUnavailable, QueueError) as error:
        return str(error)

own, nobody = connect(os.environ), connect({key: os.environ[key] for key in ("SKERRY_QUEUES", "SKERRY_KAFKA_CA")})
plain = connect({**os.environ, "SKERRY_KAFKA_PROTOCOL": "SASL_PLAINTEXT", "SKERRY_KAFKA_CA": ""})
calls = own.topics, lambda: own.spans("skerry.global.unnamed", [0]), nobody.topics, plain.topics
print(json.dumps([outcome(call) for call in calls]))
"""
_LOG_IN = """
import json, sys
from skerry_queues import QueueError, connect
try:
    print(connect(json.load(sys.stdin)).topics())
except QueueError as error:
    print(error)
"""


def test_a_block_has_a_login_of_its_own_for_as_long_as_it_exists(default):
    default.skerry("queue", "put", "unnamed", input="1\n")
    send = python("send", "publish_numbers", **{"with": {"count": 10}}, publishes=["q"], subscribes=["named"])
    default.apply(block("login", send, queues={"q": {}, "named": {"global": True}}))
    (pod,) = default.running("login", "send")
    in_pod = "exec", pod["metadata"]["name"], "--"
    name = pod["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"]
    login = {key: b64decode(value).decode() for key, value in default.get("secret", name)["data"].items()}

    (own, named), unnamed, nobody, plain = json.loads(default.kubectl(*in_pod, "python", "-c", _TRY).stdout)
    assert own.startswith(f"skerry-{name.removeprefix('skerry-kafka-')}-")
    assert named == "skerry.global.named"
    assert "TopicAuthorizationFailed" in unnamed
    assert "asks for a login" in nobody
    assert "is not available" in plain

    status = default.run(block("other", shell("a", "true", pod={"secrets": [name]})), "Failed")
    assert f"the Secret {name}" in status["message"]

    default.kubectl(*in_pod, "touch", "/island/scratch/go")
    told = [pod, default.finish("login"), default.events("login"), default.stored(), default.get("events")]
    told += [default.kubectl("logs", "-l", OPERATOR, "-c", "operator", "--tail=-1").stdout]
    assert login["SKERRY_KAFKA_PASSWORD"] not in json.dumps(told)

    assert named in default.inside("python", "-c", _LOG_IN, input=json.dumps(login))
    default.kubectl("delete", "pb", "login", "other")
    until(lambda: "refused the login" in default.inside("python", "-c", _LOG_IN, input=json.dumps(login)))
    until(lambda: name not in default.kubectl("get", "secrets").stdout)
