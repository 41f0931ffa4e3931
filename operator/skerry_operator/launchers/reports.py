"""Takes what running engines report. Each attempt has a token that is good for it alone."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from skerry_model.api import TOKEN_HEADER
from skerry_model.engine import Report

if TYPE_CHECKING:
    from aiohttp import web

ROUTE = "/reports/{engine}"
URL_VARIABLE = "SKERRY_REPORT_URL"
_LONGEST = 16 * 1024


class Reports:
    def __init__(self, secret: str, address: str, authority: str = "") -> None:
        """`authority` is the certificate, as PEM text, that vouches for an `https` address."""
        self._secret, self._address = secret, address
        self._trust = {"SKERRY_REPORT_CA": authority} if authority else {}
        self.listeners: dict[str, Callable[[Report], None]] = {}

    async def environment(self, engine: str) -> dict[str, str]:
        url = await self._reachable_at() + ROUTE.format(engine=engine)
        return {URL_VARIABLE: url, "SKERRY_REPORT_TOKEN": self._token(engine)} | self._trust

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

    async def _reachable_at(self) -> str:
        return self._address

    def _token(self, engine: str) -> str:
        return hmac.digest(self._secret.encode(), engine.encode(errors="replace"), "sha256").hex()


class LoopbackReports(Reports):
    """On a laptop. The first Python stage starts its server, which takes longer to load than many a block to run."""

    def __init__(self) -> None:
        super().__init__(secrets.token_hex(), "http://127.0.0.1")
        self._server: asyncio.Task[web.AppRunner] | None = None

    async def close(self) -> None:
        if self._server:
            await (await self._server).cleanup()

    async def _reachable_at(self) -> str:
        self._server = self._server or asyncio.create_task(self._serve())
        return f"{self._address}:{(await asyncio.shield(self._server)).addresses[0][1]}"

    async def _serve(self) -> "web.AppRunner":
        from aiohttp import web

        application = web.Application()
        application.router.add_post(ROUTE, self.handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner
