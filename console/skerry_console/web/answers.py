"""Turns a blocking function into a handler, and its result or refusal into a response."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from skerry_client import Invalid, NotFound, Refused
from skerry_client.text import printable


@dataclass(frozen=True)
class Parameters:
    fields: Mapping[str, str]
    """The parameters from a request's path and query string."""
    body: bytes

    def __getitem__(self, name: str) -> str:
        if name not in self.fields:
            raise Refused(f"`{name}` is needed")
        return self.fields[name]

    def get(self, name: str) -> str | None:
        return self.fields.get(name) or None

    def number(self, name: str) -> int | None:
        if (text := self.get(name)) is not None and not (text.isdecimal() and len(text) < 10):
            raise Refused(f"`{name}` must be a whole number")
        return None if text is None else int(text)


def answering(function: Callable[[Parameters], object]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        given = Parameters({**request.query, **request.match_info}, await request.read())
        response: Future[web.Response] = Future()

        def respond() -> None:
            if response.set_running_or_notify_cancel():
                try:
                    response.set_result(_answer(function, given))
                except Exception as fault:
                    response.set_exception(fault)

        # Finishing a block can take hours. In a thread pool, that would block other requests and the process's exit.
        threading.Thread(target=respond, name="answer", daemon=True).start()
        return await asyncio.wrap_future(response)

    return handle


def _answer(function: Callable[[Parameters], object], given: Parameters) -> web.Response:
    try:
        answer, status = function(given), 200
    except NotFound as fault:
        answer, status = {"error": str(fault)}, 404
    except (Invalid, Refused, ValidationError, OSError) as fault:
        answer, status = {"error": str(fault)}, 400
    return web.json_response(_as_text(to_jsonable_python(answer, inf_nan_mode="strings")), status=status)


def _as_text(value: Any) -> Any:
    """Escapes terminal control codes and Unicode's text direction marks."""
    if isinstance(value, dict):
        return {printable(key): _as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    if isinstance(value, int) and abs(value) > 2**53:  # JavaScript would round it
        return str(value)
    return printable(value) if isinstance(value, str) else value
