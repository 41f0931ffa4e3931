"""Routes that relay frames to and from the broker. Numbering and assembling them is left to the client."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, TypeVar

from aiohttp import web
from pydantic import Field

from skerry_config_db import Unavailable
from skerry_model.engine import QueueLink
from skerry_model.record import Record
from skerry_model.spec import NAME_PATTERN
from skerry_operator.api.exchange import BYTES, answer
from skerry_operator.inspection import NotFound, Refused
from skerry_queues import Broker, BrokerUnavailable, MissingTopic, QueueError, connect, frames
from skerry_queues.broker import CONTROLLER_PATIENCE
from skerry_queues.relay import pack_records, unpack_records

routes = web.RouteTableDef()

T = TypeVar("T")
Key = tuple[str, *tuple[tuple[int, int], ...]]
"""A topic and, for a cursor, its positions."""

LONGEST_POLL = 5.0
_LARGEST_BODY = 16 * 1024 * 1024
_CONNECTIONS = 32
_IDLE_SECONDS = 10.0


class GlobalQueue(Record):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]


class Reading(Record):
    topic: Annotated[str, Field(pattern=r"^skerry[.-][A-Za-z0-9._-]{1,240}$")]
    positions: dict[Annotated[int, Field(ge=0, lt=2**31)], Annotated[int, Field(ge=0, lt=2**63)]] = Field(min_length=1)
    wait: float = Field(0, ge=0, le=LONGEST_POLL)


@dataclass
class _Connection:
    """A cursor or a writer."""

    end: Any
    last_news: float = field(default_factory=time.monotonic)


class Relay:
    """Keeps connections between one request and the next, since opening one to Kafka takes a while."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._idle: dict[Key, _Connection] = {}
        # Polls wait in threads, and must not take those on which the controllers count.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "skerry-relay")

    @cached_property
    def broker(self) -> Broker:
        return connect(self._environ)

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        except BrokerUnavailable as outage:
            raise Unavailable(str(outage)) from None
        except QueueError as error:
            raise (NotFound if isinstance(error, MissingTopic) else Refused)(str(error)) from None

    @asynccontextmanager
    async def borrowed(self, key: Key, make: Callable[[], object]) -> AsyncIterator[_Connection]:
        connection = self._idle.pop(key, None) or _Connection(make())
        try:
            yield connection
        except BaseException:
            self._threads.submit(connection.end.close)
            raise

    def keep(self, key: Key, connection: _Connection) -> None:
        """One that has long carried nothing is closed. Only a new one finds out that its topic has been deleted."""
        left = connection.last_news + _IDLE_SECONDS - time.monotonic()
        if left <= 0 or key in self._idle or len(self._idle) >= _CONNECTIONS:
            self._threads.submit(connection.end.close)
        else:
            self._idle[key] = connection
            asyncio.get_running_loop().call_later(left, self._expire, key, connection.last_news)

    def forget(self, topic: str) -> None:
        """Closes what is kept for a topic that has been deleted."""
        for key in [key for key in self._idle if key[0] == topic]:
            self._threads.submit(self._idle.pop(key).end.close)

    def _expire(self, key: Key, last_news: float) -> None:
        if key in self._idle and self._idle[key].last_news == last_news:
            self._threads.submit(self._idle.pop(key).end.close)


RELAY = web.AppKey("relay", Relay)


@routes.put("/queue")
async def create(request: web.Request) -> web.Response:
    relay, link = request.app[RELAY], _global_link(request)
    await relay.call(relay.broker.create, link.topic, link.partitions, link.retention)
    return web.Response(status=204)


@routes.post("/queue/delete")
async def delete(request: web.Request) -> web.Response:
    relay, topic = request.app[RELAY], _global_link(request).topic
    await relay.call(relay.broker.delete_one, topic)
    relay.forget(topic)
    return web.Response(status=204)


@routes.post("/queue/frames")
async def append(request: web.Request) -> web.Response:
    relay, topic = request.app[RELAY], _global_link(request).topic
    body = await request.clone(client_max_size=_LARGEST_BODY).read()
    try:
        stamped = await asyncio.to_thread(lambda: [_stamped(record.frame) for record in unpack_records(body)])
    except (ValueError, QueueError) as error:
        raise web.HTTPBadRequest(text=f"the body must hold Skerry's frames: {error}") from None

    def store(writer: Any) -> None:
        for frame in stamped:
            writer.append(0, frame)
        writer.flush()

    async with relay.borrowed((topic,), lambda: relay.broker.writer(topic, CONTROLLER_PATIENCE)) as connection:
        await relay.call(store, connection.end)
    connection.last_news = time.monotonic()
    relay.keep((topic,), connection)
    return web.Response(status=204)


@routes.post("/topic/spans")
async def spans(request: web.Request) -> web.Response:
    relay, asked = request.app[RELAY], Reading.model_validate_json(await request.read())
    found = await relay.call(relay.broker.spans, asked.topic, list(asked.positions))
    return answer({partition: [span.start, span.stop] for partition, span in found.items()})


@routes.post("/topic/poll")
async def poll(request: web.Request) -> web.Response:
    relay, asked = request.app[RELAY], Reading.model_validate_json(await request.read())
    topic, positions = asked.topic, asked.positions
    async with relay.borrowed((topic, *positions.items()), lambda: relay.broker.cursor(topic, positions)) as connection:
        if records := await relay.call(connection.end.read, asked.wait):
            connection.last_news = time.monotonic()
    relay.keep((topic, *(positions | {each.partition: each.stop for each in records}).items()), connection)
    return web.Response(body=pack_records(records), content_type=BYTES)


def _global_link(request: web.Request) -> QueueLink:
    return QueueLink.to_global(GlobalQueue.model_validate(dict(request.query)).name)


def _stamped(frame: bytes) -> bytes:
    """With the cluster's time. By a sender's own clock, subscribers might skip a fresh message as old."""
    header, chunk = frames.unpack(frame)
    if header.kind == frames.Kind.CUT or not frames.birth_ns(header.stream) or len(chunk) > frames.CHUNK_SIZE:
        raise ValueError("a global queue takes only the chunks and ends of passing streams")
    return frames.pack(header._replace(sent_ns=time.time_ns()), [chunk])
