"""Routes that relay frames to and from the broker. Numbering and assembling them is left to the client."""

import asyncio
import time
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field

from skerry_model.engine import QueueLink
from skerry_model.record import Record
from skerry_model.spec.models import NAME_PATTERN
from skerry_operator.api.relay import Relay
from skerry_operator.api.routing import INSPECTOR, Routes
from skerry_operator.controller.topic_ids import TopicIds
from skerry_queues import QueueError, frames
from skerry_queues.broker import CONTROLLER_OUTAGE_TIMEOUT
from skerry_queues.relay import pack_records, unpack_records

routes = Routes()

_MAX_POLL_SECONDS = 5.0
_MAX_BODY = 16 * 1024 * 1024


class GlobalQueue(Record):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]


class TopicRead(Record):
    topic: Annotated[str, Field(pattern=r"^skerry[.-][A-Za-z0-9._-]{1,240}$")]
    positions: dict[Annotated[int, Field(ge=0, lt=2**31)], Annotated[int, Field(ge=0, lt=2**63)]] = Field(min_length=1)
    wait: float = Field(0, ge=0, le=_MAX_POLL_SECONDS)


RELAY = web.AppKey("relay", Relay)


@routes.add("PUT", "/queue")
async def create(request: web.Request, query: GlobalQueue) -> None:
    """Creates a global queue, unless it exists"""
    await request.app[RELAY].call(_topic_ids(request).create_global, QueueLink.to_global(query.name))


@routes.add("POST", "/queue/delete")
async def delete(request: web.Request, query: GlobalQueue) -> None:
    """Deletes a global queue, if it exists"""
    relay, topic = request.app[RELAY], QueueLink.to_global(query.name).topic
    await relay.call(_topic_ids(request).delete_global, topic)
    relay.forget(topic)


@routes.add("POST", "/queue/frames", max_body=_MAX_BODY)
async def append(request: web.Request, query: GlobalQueue, body: bytes) -> None:
    """Appends frames to a global queue"""
    relay, topic = request.app[RELAY], QueueLink.to_global(query.name).topic
    try:
        stamped = await asyncio.to_thread(lambda: [_stamped(record.frame) for record in unpack_records(body)])
    except (ValueError, QueueError) as error:
        raise web.HTTPBadRequest(text=f"the body must hold Skerry's frames: {error}") from None

    def store(writer: Any) -> None:
        for frame in stamped:
            writer.append(0, frame)
        writer.flush()

    async with relay.borrowed((topic,), lambda: relay.broker.writer(topic, CONTROLLER_OUTAGE_TIMEOUT)) as connection:
        await relay.call(store, connection.handle)
    connection.last_active = time.monotonic()
    relay.keep((topic,), connection)


@routes.add("POST", "/topic/spans", read_only=True)
async def spans(request: web.Request, body: TopicRead) -> dict[int, list[int]]:
    """The first and the next position of each partition"""
    relay = request.app[RELAY]
    found = await relay.call(relay.broker.spans, body.topic, list(body.positions))
    return {partition: [span.start, span.stop] for partition, span in found.items()}


@routes.add("POST", "/topic/poll", read_only=True)
async def poll(request: web.Request, body: TopicRead) -> bytes:
    """The frames from these positions on"""
    relay, topic, positions = request.app[RELAY], body.topic, body.positions
    async with relay.borrowed((topic, *positions.items()), lambda: relay.broker.cursor(topic, positions)) as connection:
        if records := await relay.call(connection.handle.read, body.wait):
            connection.last_active = time.monotonic()
    relay.keep((topic, *(positions | {each.partition: each.stop for each in records}).items()), connection)
    return pack_records(records)


def _topic_ids(request: web.Request) -> TopicIds:
    return request.app[INSPECTOR].topic_ids(request.app[RELAY].broker)


def _stamped(frame: bytes) -> bytes:
    """Sets the send time by the cluster's clock. If the sender's is slow, subscribers would skip the message as old."""
    header, chunk = frames.unpack(frame)
    if header.kind == frames.Kind.CUT or not frames.birth_ns(header.stream) or len(chunk) > frames.CHUNK_SIZE:
        raise ValueError("a global queue takes only the chunks and ends of passing streams")
    return frames.pack(header._replace(sent_ns=time.time_ns()), [chunk])
