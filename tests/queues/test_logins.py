"""Each block's own Kafka user, on a real broker. `tests/cluster/test_kafka_logins.py` has the real Secrets."""

import asyncio
import logging
import threading
import uuid
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from skerry_model.engine import EngineConfig, QueueLink
from skerry_model.events import Submission
from skerry_operator.cluster.kafka_logins import TopicsWithLogins
from skerry_operator.core.names import RunNames
from skerry_operator.topics import login_secret
from skerry_queues import MissingTopic, QueueError, connect, kafka_users
from skerry_queues.kafka_clients import Clients
from skerry_queues.kafka_users import CannotConfine, Reach, grant
from tests.queues.support import stored_frames
from tests.waiting import wait_until

FLOW = EngineConfig.model_construct(kind="stream", queues={})


class Secrets(dict):
    """As much of `Kube` as logins use."""

    core = ""

    async def find(self, method, path):
        return self.get(path.removeprefix("/secrets/"))

    async def call(self, method, path, body):
        assert (body["metadata"]["name"] in self) == (method == "PUT")
        self[body["metadata"]["name"]] = body


class Block:
    def __init__(self, environ, **stage):
        self.environ, self.secrets, self.uid = environ, Secrets(), uuid.uuid4().hex
        self.names = RunNames("demo", self.uid, 1)
        self.declare(1, **stage)

    def declare(self, run, **stage):
        queues = {name: {"global": True, "mayRepeat": True} for names in stage.values() for name in names}
        spec = {"queues": queues, "stages": [{"name": "work", "python": "some:function", **stage}]}
        self.submission = Submission(name="demo", uid=self.uid, run=run, spec=spec, products="products")

    def operator(self, shared=False):
        return TopicsWithLogins(self.environ, self.secrets, shared=shared)

    async def prepare(self, operator):
        await asyncio.gather(*operator.prepare(self.submission, FLOW))

    def log_in(self, operator=None):
        """The variables that its engines get."""

        asyncio.run(self.prepare(operator or self.operator()))
        secret = self.secrets[login_secret(self.submission)]
        return {key: b64decode(value).decode() for key, value in secret["data"].items()}


@pytest.fixture
def release(kafka):
    """The operator's variables. Its global queues are `orders`, `quality` and `private`."""
    environ = kafka.environment | {"SKERRY_KAFKA_PREFIX": f"{uuid.uuid4().hex[:8]}."}
    for name in "orders", "quality", "private":
        connect(environ).create(f"skerry.global.{name}", 1)
    return environ


def write(environ, topic):
    connect(environ).end(QueueLink(topic=topic, partitions=1, streams=1), ["stream"])


def read(environ, topic):
    return stored_frames(connect(environ), topic)


def denied():
    return pytest.raises(QueueError, match="AuthorizationFailed")


def rights_of(environ, user):
    with Clients(environ).admin() as admin:
        return admin.describe_acls(kafka_users._all_of(user))[0]


def test_a_block_reaches_its_own_topics_and_the_global_ones_that_it_names(release):
    block = Block(release, subscribes=["orders"], publishes=["quality"])
    own, journal = block.log_in(), block.names.journal("flow") + "1"
    assert release["SKERRY_KAFKA_PASSWORD"] not in own.values()
    connect(own).create(journal, 1)
    for environ, topic in (own, journal), (own, "skerry.global.quality"), (release, "skerry.global.orders"):
        write(environ, topic)
    assert [len(read(own, topic)) for topic in (journal, "skerry.global.orders")] == [1, 1]
    assert connect(own).topics() == [journal, "skerry.global.orders", "skerry.global.quality"]
    for use, name in (write, "orders"), (read, "quality"), (write, "private"), (read, "private"):
        with denied():
            use(own, f"skerry.global.{name}")
    with denied():
        connect(own).delete("skerry.global.quality")


def test_a_block_reaches_nothing_of_another(release):
    first, second = Block(release), Block(release)
    journal = first.names.journal("flow") + "1"
    connect(first.log_in()).create(journal, 1)
    other = second.log_in()
    assert connect(other).topics() == []
    for use in write, read, lambda environ, topic: connect(environ).create(f"{topic}0", 1):
        with denied():
            use(other, journal)
    with pytest.raises(CannotConfine, match="may not manage users"):
        grant(Clients(other), other["SKERRY_KAFKA_USERNAME"], "new", Reach("skerry"))
    clients = Clients(other)
    with closing(clients.open(KafkaConsumer, group_id="any")) as consumer, denied(), clients.explained():
        consumer.committed(TopicPartition(clients.prefix + journal, 0), timeout_ms=30_000)


def test_a_new_operator_keeps_the_password_and_a_new_run_has_only_its_own_rights(release):
    block = Block(release, publishes=["quality"])
    before = block.log_in()
    assert block.log_in() == before

    async def rerun(operator):
        await block.prepare(operator)
        block.declare(2, publishes=["orders"])
        await block.prepare(operator)

    asyncio.run(rerun(block.operator()))
    wait_until(lambda: connect(before).topics() == ["skerry.global.orders"])


def test_the_user_goes_with_its_block(release):
    block = Block(release, publishes=["quality"])
    own = block.log_in()
    connect(own).create(block.names.journal("flow") + "1", 1)
    user = own["SKERRY_KAFKA_USERNAME"]
    assert len(rights_of(release, user)) == 4
    for _ in range(2):
        asyncio.run(block.operator().remove(block.names))
    with Clients(release).admin() as admin:
        wait_until(lambda: not admin.describe_user_scram_credentials([user])[user]["credential_infos"])
    assert (rights_of(release, user), connect(release).topics("skerry-")) == ([], [])


def test_a_login_is_ready_only_once_the_broker_knows_of_it(release):
    clients, reach, user = Clients(release), Reach("late-"), uuid.uuid4().hex
    granting = threading.Timer(0.3, grant, (clients, user, "password", reach))
    granting.start()
    asyncio.run(Block(release).operator()._patiently(lambda: await_user(clients, user, reach)))
    connect(release | {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": "password"}).create("late-1", 1)
    granting.join()


def await_user(clients, user, reach):
    kafka_users._await_brokers(clients.as_user(user, "password"), reach)


def test_a_login_that_cannot_make_users_is_shared_only_on_request(release):
    user = uuid.uuid4().hex
    grant(Clients(release), user, "password", Reach("skerry-"))
    modest = release | {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": "password"}
    block = Block(modest)
    with pytest.raises(QueueError, match=r"may not manage users and ACLs.*kafka\.sharedLogin"):
        block.log_in()
    asyncio.run(block.operator().remove(block.names))
    assert block.log_in(block.operator(shared=True)) == modest
    block.environ = release
    assert block.log_in()["SKERRY_KAFKA_PASSWORD"] != "password"


def test_the_rights_that_the_manual_lists_are_enough_for_the_operator(release):
    user, allow = uuid.uuid4().hex, ACLPermissionType.ALLOW
    topics = ResourcePattern(ResourceType.TOPIC, release["SKERRY_KAFKA_PREFIX"], ACLResourcePatternType.PREFIXED)
    rights = [(ACLOperation[name], topics) for name in ("CREATE", "WRITE", "READ", "DELETE")]
    rights += [(ACLOperation.ALTER, ResourcePattern(ResourceType.CLUSTER, "kafka-cluster"))]
    with Clients(release).admin() as admin:
        admin.create_acls([ACL(f"User:{user}", "*", operation, allow, resource) for operation, resource in rights])
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, "SCRAM-SHA-256", "password")])
        wait_until(lambda: admin.describe_user_scram_credentials([user])[user]["credential_infos"])
    block = Block(release | {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": "password"})
    own, topic = block.log_in(), block.names.circle_topics(0, "") + "live"
    connect(block.environ).create(topic, 1, 1 << 30)
    write(block.environ, topic)
    assert len(read(own, topic)) == len(read(block.environ, topic)) == 1
    asyncio.run(block.operator().remove(block.names))
    wait_until(lambda: not rights_of(release, own["SKERRY_KAFKA_USERNAME"]))
    assert connect(release).topics("skerry-") == []


def test_a_kafka_that_cannot_confine_a_user_is_refused(release):
    with pytest.raises(QueueError, match="not by SCRAM"):
        Block(release | {"SKERRY_KAFKA_MECHANISM": "PLAIN"}).log_in()
    topic = ResourcePattern(ResourceType.TOPIC, release["SKERRY_KAFKA_PREFIX"] + kafka_users._FORBIDDEN_TOPIC)
    with Clients(release).admin() as admin:
        admin.create_acls([ACL("User:*", "*", ACLOperation.READ, ACLPermissionType.ALLOW, topic)])
    with pytest.raises(QueueError, match="lets any user reach"):
        Block(release).log_in()


def test_an_outage_takes_none_of_the_threads_that_other_blocks_need():
    async def story(operator):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        answered = threading.Event()
        waiting = asyncio.create_task(operator._patiently(lambda: answered.wait(30)))
        await asyncio.sleep(0)
        await asyncio.wait_for(asyncio.to_thread(answered.set), 20)
        await waiting

    asyncio.run(story(Block({}).operator()))


def test_releases_on_one_kafka_share_no_topic(release):
    other = release | {"SKERRY_KAFKA_PREFIX": "other."}
    assert connect(other).topics() == []
    with pytest.raises(MissingTopic):
        write(other, "skerry.global.orders")


def test_a_stage_that_logs_everything_does_not_log_the_password(release, caplog):
    with caplog.at_level(logging.DEBUG):
        write(release, "skerry.global.orders")
    assert release["SKERRY_KAFKA_PASSWORD"] not in caplog.text
