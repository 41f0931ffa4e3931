"""Serves the routes under /v1, checks tokens, and turns exceptions into error responses."""

import hmac
import os
from collections.abc import Mapping

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from skerry_config_db import Unavailable
from skerry_model.api import TOKEN_HEADER
from skerry_model.refusals import NotFound, Refused
from skerry_operator.api import blocks, data, products, queues
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.api.relay import Relay
from skerry_operator.api.routing import INSPECTOR

ENDPOINTS = [*blocks.routes, *data.routes, *products.routes, *queues.routes]


class Error(BaseModel):
    error: str


def build_app(
    inspector: Inspector, token: str, viewer_token: str = "", environ: Mapping[str, str] = os.environ
) -> web.Application:
    """An application to which routes outside /v1 can be added. Those are not guarded."""
    if not token:
        raise ValueError("the API needs a token")

    read_only = [each.handle for each in ENDPOINTS if each.read_only]

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not has_token(request, token, viewer_token):
            return _error(401, f"the header {TOKEN_HEADER} must hold one of the API's tokens")
        reads = request.method in ("GET", "HEAD") or request.match_info.handler in read_only
        if not (reads or has_token(request, token)):
            return _error(403, "a viewer's token can change nothing; that needs the role skerry-user")
        return await handler(request)

    api = web.Application(middlewares=[guard, _error_responses])
    api[INSPECTOR] = inspector
    api[queues.RELAY] = Relay(environ)
    for each in ENDPOINTS:
        api.router.add_route(each.method, each.path, each.handle)
        if each.method == "GET" and each.returns is not web.StreamResponse:
            api.router.add_head(each.path, each.handle)
    api.on_response_prepare.append(_forbid_sniffing)
    application = web.Application()
    application.add_subapp("/v1", api)
    return application


def has_token(request: web.Request, *tokens: str) -> bool:
    """Either header may hold it: the API server's proxy consumes `Authorization`, and Prometheus sends only that."""
    given = request.headers.get(TOKEN_HEADER) or request.headers.get("Authorization", "").removeprefix("Bearer ")
    return any(hmac.compare_digest(given.encode(errors="replace"), token.encode()) for token in tokens if token)


@web.middleware
async def _error_responses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refused as refusal:
        return _error(404 if isinstance(refusal, NotFound) else 409, str(refusal))
    except ValidationError as invalid:
        return _error(400, "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in invalid.errors()))
    except web.HTTPClientError as error:
        return _error(error.status, error.text or error.reason)
    except Unavailable as error:
        return _error(503, str(error))
    except ConnectionError:
        raise
    except OSError as error:
        return _error(507, f"the buffer says: {error.strerror}")


async def _forbid_sniffing(_: web.Request, response: web.StreamResponse) -> None:
    # A browser must never render a user's log or file as a page.
    response.headers["X-Content-Type-Options"] = "nosniff"


def _error(status: int, message: str) -> web.Response:
    return web.json_response(Error(error=message).model_dump(), status=status)
