"""Authenticates requests. The token is a header, since a cookie would also go to every other port on loopback."""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

TOKEN_HEADER = "X-Skerry-Token"
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that `ssh -L` works
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Access:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self._ticket: str | None = None

    def ticket(self) -> str:
        """A single-use code to exchange for the token. Other users can read the browser's command line."""
        self._ticket = secrets.token_urlsafe(32)
        return self._ticket

    async def redeem(self, request: web.Request) -> web.Response:
        if self._ticket is None or not _carries(request, self._ticket):
            return _refusal(401, "this link has been used; open the one that `skerry ui` printed")
        self._ticket = None
        return web.json_response({"token": self.token})

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host) or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "the console answers only its own pages, on loopback")
        if request.path.startswith("/api/") and not _carries(request, self.token):
            return _refusal(401, "open the link that `skerry ui` printed, which holds the token")
        return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/pages/") else "no-store"


def _carries(request: web.Request, secret: str) -> bool:
    return secrets.compare_digest(request.headers.get(TOKEN_HEADER, "").encode(errors="replace"), secret.encode())


def _refusal(status: int, why: str) -> web.Response:
    return web.json_response({"error": why}, status=status)
