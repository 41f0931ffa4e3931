"""Takes what running engines report. Each attempt has a token that is good for it alone."""

import hmac
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from skerry_model.engine import Report

if TYPE_CHECKING:
    from aiohttp import web

ROUTE = "/reports/{engine}"
TOKEN_HEADER = "X-Skerry-Token"
_LONGEST = 16 * 1024


class Reports:
    def __init__(self, secret: str, address: Callable[[], Awaitable[str]]) -> None:
        self._secret, self._address = secret, address
        self.listeners: dict[str, Callable[[Report], None]] = {}

    async def environment(self, engine: str) -> dict[str, str]:
        url = await self._address() + ROUTE.format(engine=engine)
        return {"SKERRY_REPORT_URL": url, "SKERRY_REPORT_TOKEN": self._token(engine)}

    async def handle(self, request: "web.Request") -> "web.Response":
        from aiohttp import web

        engine = request.match_info["engine"]
        if not hmac.compare_digest(
            request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), self._token(engine).encode()
        ):
            raise web.HTTPUnauthorized
        try:
            report = Report.model_validate_json(await request.clone(client_max_size=_LONGEST).read())
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if listener := self.listeners.get(engine):
            listener(report)
        return web.Response(status=204)

    def _token(self, engine: str) -> str:
        return hmac.digest(self._secret.encode(), engine.encode(errors="replace"), "sha256").hex()
