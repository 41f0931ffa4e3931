"""Each block's own Kafka user, on a real broker. `tests/cluster/test_kafka_logins.py` has the real Secrets."""

import asyncio
import logging
import random
import threading
import time
import uuid
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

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
from kafka.errors import KafkaError

from skerry_buffer import Buffer
from skerry_model.engine import EngineConfig, QueueLink
from skerry_model.events import Submission
from skerry_operator.controller.topics import login_secret
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import QueuesLost
from skerry_operator.kubernetes import kafka_logins
from skerry_operator.kubernetes.kafka_logins import LEFTOVERS, TopicsWithLogins
from skerry_queues import MissingTopic, QueueError, connect, kafka_users
from skerry_queues.kafka_clients import Clients
from skerry_queues.kafka_users import CannotRestrictUsers, TopicAccess, assign_user, can_log_in, enable_login
from tests.queues.support import stored_frames
from tests.services.kafka import REAUTH_SECONDS
from tests.services.ports import free_ports
from tests.waiting import wait_until

ENGINE = EngineConfig.model_construct(kind="stream", queues={})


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
        self._folder = TemporaryDirectory()
        self.buffer = Buffer(Path(self._folder.name), mounted=True)
        self.declare(1, **stage)

    def declare(self, run, **stage):
        queues = {name: {"global": True, "mayRepeat": True} for names in stage.values() for name in names}
        spec = {"queues": queues, "stages": [{"name": "work", "python": "some:function", **stage}]}
        self.submission = Submission(name="demo", uid=self.uid, run=run, spec=spec, products="products")

    def operator(self, shared=False):
        return TopicsWithLogins(self.environ, self.secrets, self.buffer, shared=shared)

    async def prepare(self, operator):
        await operator.prepare(self.submission, ENGINE)

    def remove(self):
        asyncio.run(self.operator().remove(self.names))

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
        return admin.describe_acls(kafka_users._acl_filter(user))[0]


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
    with pytest.raises(CannotRestrictUsers, match="may not manage users"):
        assign_user(Clients(other), TopicAccess("skerry"))
    clients = Clients(other)
    with closing(clients.open(KafkaConsumer, group_id="any")) as consumer, denied(), clients.translating_errors():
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


def is_refused(environ):
    try:
        connect(environ).topics()
    except QueueError as error:
        return "refused the login" in str(error)
    return False


def is_idle(environ, user):
    return [rule.permission_type for rule in rights_of(environ, user)] == [ACLPermissionType.DENY]


def test_a_deleted_blocks_user_loses_its_password_and_rights_but_is_not_deleted(release):
    block = Block(release, publishes=["quality"])
    own = block.log_in()
    connect(own).create(block.names.journal("flow") + "1", 1)
    user = own["SKERRY_KAFKA_USERNAME"]
    assert len(rights_of(release, user)) == 4
    for _ in range(2):
        block.remove()
    wait_until(lambda: is_refused(own) and is_idle(release, user))
    with Clients(release).admin() as admin:
        assert admin.describe_user_scram_credentials([user])[user]["credential_infos"]
    assert connect(release).topics("skerry-") == []
    assert Block(release).log_in()["SKERRY_KAFKA_USERNAME"] != user  # a connection of the first may still be open


def test_users_are_given_out_again_so_they_number_no_more_than_the_blocks_at_one_time(release, monkeypatch):
    monkeypatch.setattr(kafka_users, "IDLE_SECONDS", 0)
    chance, living, users = random.Random(15), {}, set()
    for _ in range(10):
        if len(living) == 3 or (living and chance.random() < 0.4):
            (gone := chance.choice(list(living))).remove()
            wait_until(partial(is_idle, release, living.pop(gone)["SKERRY_KAFKA_USERNAME"]))
        block = Block(release)
        living[block] = block.log_in()
        connect(living[block]).create(block.names.journal("flow"), 1)
        users.add(living[block]["SKERRY_KAFKA_USERNAME"])
    assert len(users) <= 3
    for block, own in living.items():
        assert connect(own).topics() == [block.names.journal("flow")]
    other = Block(release | {"SKERRY_KAFKA_PREFIX": "elsewhere."})
    next(iter(living)).remove()
    assert other.log_in()["SKERRY_KAFKA_USERNAME"] not in users


def test_a_connection_lasts_as_long_as_its_password_and_little_longer(kafka, release):
    """As in the chart: TLS, an operator that logs in by PLAIN, and blocks that must log in again and again."""
    block = Block(release | kafka.tls_environment | {"SKERRY_KAFKA_MECHANISM": "PLAIN"})
    own, topic = block.log_in(), block.names.journal("flow")
    assert own["SKERRY_KAFKA_MECHANISM"] == "SCRAM-SHA-256"
    broker, read_back, sent = connect(own), [], 0
    broker.create(topic, 1)
    with closing(broker.writer(topic, 30)) as writer, closing(broker.cursor(topic, {0: 0})) as cursor:
        end = time.monotonic() + 2.5 * REAUTH_SECONDS
        while time.monotonic() < end:
            writer.append(0, b"%d" % sent)
            sent += 1
            read_back += cursor.read(0.01)
        writer.flush()
        read_back += [record for records in cursor.backlog() for record in records]
    assert [int(record.frame) for record in read_back] == list(range(sent))

    def is_cut_off():
        try:
            admin.list_topics()
        except KafkaError:
            return True
        return False

    with Clients(own).admin() as admin:
        assert not is_cut_off()
        block.remove()
        wait_until(is_cut_off)


def test_a_login_is_ready_only_once_the_broker_knows_of_it(release):
    clients, access = Clients(release), TopicAccess("late-")
    user = assign_user(clients, access)
    assert not can_log_in(clients, user, "password", access)
    enable_login(clients, user, "password", access)
    connect(release | {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": "password"}).create("late-1", 1)


def test_deleting_a_block_does_not_wait_for_kafka_and_a_later_operator_tidies_up(kafka, release, monkeypatch):
    block, later = Block(release), Block(release)
    own = block.log_in()
    connect(own).create(block.names.journal("flow"), 1)
    with monkeypatch.context() as patch:
        patch.setattr(kafka_logins, "REMOVAL_TIMEOUT", 0.2)
        block.environ = release | {"SKERRY_QUEUES": f"kafka://127.0.0.1:{free_ports('none')['none']}"}
        block.remove()
    assert list(block.secrets[LEFTOVERS]["data"]) == [block.names.topics]

    async def remove_another():
        await TopicsWithLogins(release, block.secrets, block.buffer, shared=False).remove(later.names)
        while block.secrets[LEFTOVERS]["data"]:
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(remove_another(), 60))
    assert is_refused(own)
    assert connect(release).topics("skerry-") == []


def test_a_new_operator_sees_what_was_lost_before_it_makes_anything_again(release):
    block = Block(release, subscribes=["orders"])
    own, link = block.log_in(), QueueLink(topic=block.names.queue_group_topics(0, "") + "0-q", partitions=1, streams=1)
    connect(release).create(link.topic, 1)
    user, engine = own["SKERRY_KAFKA_USERNAME"], EngineConfig.model_construct(kind="process", queues={"q": link})

    async def take_over():
        operator = block.operator()
        operator.inherit(block.submission, [link])
        preparing = asyncio.create_task(operator.prepare(block.submission, engine))
        await operator.end(link, ("stream",))
        loss = await operator.inspect(block.submission, [link])
        assert not preparing.done()
        operator.renew(block.submission)
        await preparing
        return loss

    assert asyncio.run(take_over()) is None
    with Clients(release).admin() as admin:
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, "SCRAM-SHA-256", "another")])
        wait_until(lambda: is_refused(own))
        assert asyncio.run(take_over()) == QueuesLost(login=True)
        block.environ = release | {"SKERRY_QUEUES": release["SKERRY_QUEUES"].replace("127.0.0.1", "localhost")}
        assert asyncio.run(take_over()) == QueuesLost(login=True)

        connect(release).delete(block.names.topics)
        admin.delete_acls([kafka_users._acl_filter(user)])
        wait_until(lambda: not rights_of(release, user))
    lost = frozenset([link.topic, "skerry.global.orders"])
    assert asyncio.run(take_over()) == QueuesLost(lost, login=True, journals=True)
    assert connect(own).topics() == ["skerry.global.orders"]


def test_a_login_that_cannot_make_users_is_shared_only_on_request(release):
    user = assign_user(Clients(release), TopicAccess("skerry-"))
    enable_login(Clients(release), user, "password", TopicAccess("skerry-"))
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
    own, topic = block.log_in(), block.names.queue_group_topics(0, "") + "live"
    connect(block.environ).create(topic, 1, 1 << 30)
    write(block.environ, topic)
    assert len(read(own, topic)) == len(read(block.environ, topic)) == 1
    asyncio.run(block.operator().remove(block.names))
    wait_until(lambda: is_idle(release, own["SKERRY_KAFKA_USERNAME"]))
    assert connect(release).topics("skerry-") == []


def test_a_kafka_that_cannot_confine_a_user_is_refused(release):
    with pytest.raises(QueueError, match="not by SASL"):
        Block(release | {"SKERRY_KAFKA_PROTOCOL": "PLAINTEXT"}).log_in()
    topic = ResourcePattern(ResourceType.TOPIC, release["SKERRY_KAFKA_PREFIX"] + kafka_users._FORBIDDEN_TOPIC)
    with Clients(release).admin() as admin:
        admin.create_acls([ACL("User:*", "*", ACLOperation.READ, ACLPermissionType.ALLOW, topic)])
    with pytest.raises(QueueError, match="lets any user reach"):
        Block(release).log_in()


def test_an_outage_takes_none_of_the_threads_that_other_blocks_need():
    async def story(operator):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        answered = threading.Event()
        waiting = asyncio.create_task(operator._with_retries(lambda: answered.wait(30)))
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
