"""The OpenAPI description of the routes. Pydantic makes its schemas from the handlers' signatures."""

from typing import Any

from aiohttp import StreamReader, web
from pydantic import TypeAdapter

from skerry_model.api import TOKEN_HEADER
from skerry_operator.api.app import ENDPOINTS, Error
from skerry_operator.api.routing import BYTES, Endpoint

Schema = dict[str, Any]


def document() -> Schema:
    schemas: Schema = {}

    def content(kind: Any) -> Schema:
        if kind in (bytes, StreamReader, web.StreamResponse):
            return {"content": {BYTES: {}}}
        # Annotated[bytes, Model] is JSON that the handler parses itself.
        adapter = TypeAdapter[Any](getattr(kind, "__metadata__", [kind])[0])
        references, definitions = TypeAdapter.json_schemas(
            [(0, "validation", adapter)], ref_template="#/components/schemas/{model}"
        )
        schemas.update(definitions.get("$defs", {}))
        return {"content": {"application/json": {"schema": references[0, "validation"]}}}

    paths: Schema = {}
    for each in ENDPOINTS:
        success = {"description": "Success"}
        responses = {"200": success | content(each.returns)} if each.returns else {"204": success}
        responses["default"] = {"description": "An error"} | content(Error)
        operation = {"summary": each.function.__doc__, "parameters": _parameters(each), "responses": responses}
        body = {"requestBody": content(each.body)} if each.body else {}
        paths.setdefault(each.path, {})[each.method.lower()] = operation | body
    about = "Details and data. Blocks are submitted, cancelled, finished, rerun and deleted through their resources."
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


def _parameters(endpoint: Endpoint) -> list[Schema]:
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in endpoint.path else "query",
            "required": name in model.get("required", ()),
            "schema": schema,
        }
        for model in (each.model_json_schema() for each in (endpoint.parameters, endpoint.query) if each)
        for name, schema in model["properties"].items()
        if schema.get("type") != "object"
    ]
