"""Queues from outside a cluster: the client's broker, through the operator's routes, to files and to Kafka."""

import asyncio
import threading
import uuid
from functools import partial
from itertools import islice
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import urllib3
from aiohttp import web

from skerry_buffer import Buffer
from skerry_client import queues
from skerry_client.cluster.relayed import RelayedBroker
from skerry_model.refusals import NotFound
from skerry_operator.api.app import build_app
from skerry_operator.controller.topic_ids import TopicIds


@pytest.fixture(params=["embedded", "kafka"])
def ask(request, tmp_path):
    on_kafka = request.param == "kafka"
    environ = request.getfixturevalue("kafka").environment if on_kafka else {"SKERRY_QUEUES": str(tmp_path)}
    inspector = SimpleNamespace(topic_ids=partial(TopicIds, Buffer(tmp_path / ".buffer", mounted=False)))
    loop, runner = asyncio.new_event_loop(), web.AppRunner(build_app(inspector, "token", environ=environ))
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()

    def ask(method, route, query=None, body=None):
        url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1/{route}?{urlencode(query or {})}"
        return urllib3.request(method, url, body=body, headers={"X-Skerry-Token": "token"}, timeout=60)

    yield ask
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_messages_pass_once_though_every_request_is_repeated(ask):
    def twice(*request):
        ask(*request)
        response = ask(*request)
        assert response.status < 300, response.data
        return response.data

    broker, name, sent = RelayedBroker(twice), f"q{uuid.uuid4().hex}", [*range(300), bytes(6_000_000), "last"]
    with queues.publishing(broker, name) as queue:
        queue.put("earlier")
    missed = []
    tail = queues.tail(broker, name, queues.global_link(broker, name), False, 60, missed.append)
    with queues.publishing(broker, name) as queue:
        for value in sent:
            queue.put(value)
    assert [message.value for message in islice(tail, len(sent))] == sent
    assert not missed

    assert ask("POST", "queue/frames", {"name": name}, b"not a frame").status == 400
    assert ask("PUT", "queue", {"name": "no.good"}).status == 400
    assert ask("POST", "topic/poll", body='{"topic": "other", "positions": {"0": 0}}').status == 400
    assert ask("POST", "topic/poll", body='{"topic": "skerry-gone", "positions": {"0": 0}}').status == 404


def test_a_deleted_queue_starts_afresh_and_takes_no_other_with_it(ask):
    def send(*request):
        response = ask(*request)
        if response.status == 404:
            raise NotFound(response.data.decode())
        assert response.status < 300, response.data
        return response.data

    def put(name, value):
        with queues.publishing(broker, name) as queue:
            queue.put(value)

    def oldest(name):
        return next(queues.tail(broker, name, queues.global_link(broker, name), True, 60, print)).value

    broker, name = RelayedBroker(send), f"q{uuid.uuid4().hex}"
    for each in name, f"{name}-too":
        put(each, "old")
    queues.delete(broker, name, {})
    with pytest.raises(NotFound, match="no global queue"):
        queues.delete(broker, name, {})
    put(name, "new")
    assert (oldest(name), oldest(f"{name}-too")) == ("new", "old")
