"""What the routes share: reading a request, and writing an answer."""

from aiohttp import web
from pydantic_core import to_json

from skerry_operator.api.queries.inspector import Inspector

INSPECTOR = web.AppKey("inspector", Inspector)
BYTES = "application/octet-stream"


def answer(value: object) -> web.Response:
    return web.Response(body=to_json(value, by_alias=True), content_type="application/json")


def whole_number(request: web.Request, name: str) -> int:
    """A parameter of the query, by default 0."""
    text = request.query.get(name, "0")
    if not text.isdecimal() or len(text) > 18:
        raise web.HTTPBadRequest(text=f"{name} must be a whole number")
    return int(text)
