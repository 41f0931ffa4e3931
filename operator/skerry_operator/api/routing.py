"""Declares routes. A handler's signature says how its request is parsed, and how OpenAPI describes it.

After `request`, the parameter `query` is a model of the query string, and `body` is a model of a JSON body, `bytes` or
a `StreamReader`. Any other parameter comes from the path or the query string. Pydantic validates them all.
A handler returns a value to send as JSON, bytes, None for status 204, or a response that it has streamed.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Annotated, Any

from aiohttp import StreamReader, web
from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, create_model
from pydantic_core import to_json

from skerry_operator.api.queries.inspector import Inspector

INSPECTOR = web.AppKey("inspector", Inspector)
BYTES = "application/octet-stream"

Function = Callable[..., Awaitable[object]]


def _digits(text: str, info: ValidationInfo) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise web.HTTPBadRequest(text=f"{info.field_name} must be a whole number")
    return int(text)


WholeNumber = Annotated[int, Field(ge=0), BeforeValidator(_digits)]


class Endpoint:
    """`max_body` replaces aiohttp's limit of 1 MiB. A viewer's token opens a `read_only` route, and every GET."""

    def __init__(self, method: str, path: str, function: Function, max_body: int | None, read_only: bool) -> None:
        self.method, self.path, self.function, self._max_body = method, path, function, max_body
        self.read_only = read_only
        types = function.__annotations__
        self.query, self.body, self.returns = types.get("query"), types.get("body"), types["return"]

    @cached_property
    def parameters(self) -> type[BaseModel]:
        """Built on first use, to keep the operator's start-up fast."""
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in inspect.signature(self.function).parameters.items()
            if name not in ("request", "query", "body")
        }
        return create_model("Parameters", **fields)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        arguments = {"query": self.query.model_validate(dict(request.query))} if self.query else {}
        arguments.update(self.parameters.model_validate({**request.query, **request.match_info}))
        if self.body:
            arguments["body"] = await self._read_body(request, self.body)
        match await self.function(request, **arguments):
            case web.StreamResponse() as response:
                return response
            case bytes(content):
                return web.Response(body=content, content_type=BYTES)
            case _ if self.returns is None:
                return web.Response(status=204)
            case value:
                return web.Response(body=to_json(value, by_alias=True), content_type="application/json")

    async def _read_body(self, request: web.Request, kind: Any) -> object:
        if kind is StreamReader:
            return request.content
        content = await (request.clone(client_max_size=self._max_body) if self._max_body else request).read()
        if not hasattr(kind, "model_validate_json"):
            return content
        if self._max_body:  # a large body would block the event loop
            return await asyncio.to_thread(kind.model_validate_json, content)
        return kind.model_validate_json(content)


class Routes(list[Endpoint]):
    def add(
        self, method: str, path: str, *, max_body: int | None = None, read_only: bool = False
    ) -> Callable[[Function], None]:
        return lambda function: self.append(Endpoint(method, path, function, max_body, read_only))
