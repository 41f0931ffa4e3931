"""The HTTP API, described in OpenAPI. A test holds this table to the routes."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, TypeAdapter

from skerry_model import api as records
from skerry_model.events import AnyEvent, Submission
from skerry_model.product import Product, ProductFile
from skerry_model.status import BlockStatus
from skerry_operator.api.exchange import BYTES
from skerry_operator.api.queues import GlobalQueue, Reading
from skerry_operator.controller.reports import TOKEN_HEADER

Schema = dict[str, Any]
_TEXT, _NUMBER = {"type": "string"}, {"type": "integer", "minimum": 0}
_REFERENCE = "#/components/schemas/{model}"


@dataclass(frozen=True)
class _Route:
    summary: str
    gives: Any = None
    takes: Any = None
    query: dict[str, Schema] = field(default_factory=dict)


def _fields(model: type[BaseModel]) -> dict[str, Schema]:
    return {
        name: each for name, each in model.model_json_schema()["properties"].items() if each.get("type") != "object"
    }


def _routes() -> dict[str, _Route]:
    path, queue = {"path": _TEXT}, _fields(GlobalQueue)
    return {
        "GET /blocks": _Route("The status of every block", list[BlockStatus]),
        "GET /blocks/{block}": _Route("A block's status", BlockStatus),
        "GET /blocks/{block}/submission": _Route("The spec and paths of the present run", Submission),
        "GET /blocks/{block}/instances": _Route(
            "Instances, with their launches", list[records.InstanceInfo], query={"stage": _TEXT}
        ),
        "GET /blocks/{block}/events": _Route("Up to 5,000 events", list[AnyEvent], query={"start": _NUMBER}),
        "GET /blocks/{block}/logs": _Route("Which logs there are", records.Logs, query=_fields(records.LogQuery)),
        "GET /blocks/{block}/dashboard": _Route(
            "Where a Dask engine's dashboard is", records.Dashboard | None, query={"instance": _TEXT}
        ),
        "GET /log": _Route("Up to 4 MiB of a log", bytes, query=_fields(records.Log) | {"offset": _NUMBER}),
        "GET /buffer": _Route("How the buffer's room is used", records.BufferUse),
        "GET /health": _Route("Whether etcd and Kafka answer, and who leads", records.Health),
        "GET /products": _Route(
            "The catalogue's entries that match. `parameter.NAME=VALUE` matches a parameter",
            list[records.CatalogueEntry],
            query=_fields(records.ProductQuery),
        ),
        "PUT /products": _Route("Enters a product that lies at a URL", records.Rebuilt, Product, {"location": _TEXT}),
        "POST /products/rebuild": _Route("Enters the products in the buffer", records.Rebuilt),
        "POST /products/checksums": _Route(
            "Measures a product's files", list[ProductFile | None], records.ProductFiles
        ),
        "POST /products/findings": _Route("Tells the next rerun whether a product is whole", takes=records.Finding),
        "GET /listing": _Route("What lies at a path in imports/ or products/", records.Listing, query=path),
        "GET /file": _Route("A file there, or a Range of it. No link is followed", bytes, query=path),
        "POST /uploads": _Route("Begins or resumes an upload", records.Receipt, records.Upload),
        "PUT /uploads/{id}": _Route(
            "Takes part of a file", takes=bytes, query=dict.fromkeys(("file", "size", "offset"), _NUMBER)
        ),
        "POST /uploads/{id}/finish": _Route("Verifies an upload, and renames it into place"),
        "PUT /queue": _Route("Makes a global queue, unless it exists", query=queue),
        "POST /queue/delete": _Route("Deletes a global queue, if it exists", query=queue),
        "POST /queue/frames": _Route("Appends frames to a global queue", takes=bytes, query=queue),
        "POST /topic/spans": _Route("The first and the next position of each partition", dict[str, list[int]], Reading),
        "POST /topic/poll": _Route("The frames from these positions on", bytes, Reading),
    }


def document() -> Schema:
    schemas: Schema = {"Error": {"type": "object", "properties": {"error": _TEXT}}}

    def content(kind: Any) -> Schema:
        if kind is bytes:
            return {"content": {BYTES: {}}}
        schema = TypeAdapter(kind).json_schema(ref_template=_REFERENCE)
        schemas.update(schema.pop("$defs", {}))
        return {"content": {"application/json": {"schema": schema}}}

    error = {
        "description": "A refusal",
        "content": {"application/json": {"schema": {"$ref": _REFERENCE.format(model="Error")}}},
    }
    paths: Schema = {}
    for name, route in _routes().items():
        method, path = name.split()
        parameters = [
            {"name": each, "in": "path", "required": True, "schema": _TEXT} for each in re.findall(r"{(\w+)}", path)
        ]
        parameters += [{"name": each, "in": "query", "schema": schema} for each, schema in route.query.items()]
        done = {"description": "Done"}
        responses = {"200": done | content(route.gives)} if route.gives else {"204": done}
        operation = {"summary": route.summary, "parameters": parameters, "responses": responses | {"default": error}}
        if route.takes:
            operation["requestBody"] = content(route.takes)
        paths.setdefault(path, {})[method.lower()] = operation
    about = "Detail and data. Blocks are submitted, cancelled, finished, rerun and deleted through their resources."
    schemes = {
        "token": {"type": "apiKey", "in": "header", "name": TOKEN_HEADER},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Skerry's operator", "version": "1", "description": about},
        "servers": [{"url": "/v1"}],
        "security": [{name: []} for name in schemes],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }
