"""Routes that relay frames to and from the broker. Numbering and assembling them is left to the client."""

import asyncio
import time
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field

from skerry_model.engine import QueueLink
from skerry_model.record import Record
from skerry_model.spec.models import NAME_PATTERN
from skerry_operator.api.exchange import BYTES, INSPECTOR, answer
from skerry_operator.api.relay import Relay
from skerry_operator.controller.topic_ids import TopicIds
from skerry_queues import QueueError, frames
from skerry_queues.broker import CONTROLLER_OUTAGE_TIMEOUT
from skerry_queues.relay import pack_records, unpack_records

routes = web.RouteTableDef()

_LONGEST_POLL = 5.0
_LARGEST_BODY = 16 * 1024 * 1024


class GlobalQueue(Record):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]


class Reading(Record):
    topic: Annotated[str, Field(pattern=r"^skerry[.-][A-Za-z0-9._-]{1,240}$")]
    positions: dict[Annotated[int, Field(ge=0, lt=2**31)], Annotated[int, Field(ge=0, lt=2**63)]] = Field(min_length=1)
    wait: float = Field(0, ge=0, le=_LONGEST_POLL)


RELAY = web.AppKey("relay", Relay)


@routes.put("/queue")
async def create(request: web.Request) -> web.Response:
    relay, link = request.app[RELAY], _global_link(request)
    await relay.call(_topic_ids(request).create_global, link)
    return web.Response(status=204)


@routes.post("/queue/delete")
async def delete(request: web.Request) -> web.Response:
    relay, topic = request.app[RELAY], _global_link(request).topic
    await relay.call(_topic_ids(request).delete_global, topic)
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

    async with relay.borrowed((topic,), lambda: relay.broker.writer(topic, CONTROLLER_OUTAGE_TIMEOUT)) as connection:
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


def _topic_ids(request: web.Request) -> TopicIds:
    return request.app[INSPECTOR].topic_ids(request.app[RELAY].broker)


def _global_link(request: web.Request) -> QueueLink:
    return QueueLink.to_global(GlobalQueue.model_validate(dict(request.query)).name)


def _stamped(frame: bytes) -> bytes:
    """With the cluster's time. By a sender's own clock, subscribers might skip a fresh message as old."""
    header, chunk = frames.unpack(frame)
    if header.kind == frames.Kind.CUT or not frames.birth_ns(header.stream) or len(chunk) > frames.CHUNK_SIZE:
        raise ValueError("a global queue takes only the chunks and ends of passing streams")
    return frames.pack(header._replace(sent_ns=time.time_ns()), [chunk])
