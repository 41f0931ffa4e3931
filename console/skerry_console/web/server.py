"""Serves the console in a background thread, so that the main thread can handle Ctrl-C."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from skerry_client import Client, Refused
from skerry_console.web.access import Access, add_headers
from skerry_console.web.api import Api
from skerry_console.web.previews import Previews
from skerry_console.web.runs import Runs
from skerry_model import limits

PAGES = Path(__file__).parent / "pages"


@dataclass(frozen=True)
class Console:
    origin: str
    access: Access
    runs: Runs

    @property
    def url(self) -> str:
        return f"{self.origin}/#token={self.access.token}"

    def single_use_url(self) -> str:
        return f"{self.origin}/#ticket={self.access.ticket()}"


@contextmanager
def serve(client: Client, folder: Path, *, port: int = 0, cluster: str | None = None) -> Iterator[Console]:
    """`cluster` is what to call the client's cluster, if it has one. Relative paths are found from `folder`."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Refused(f"cannot listen on port {port}, so choose another with --port: {error.strerror}") from None
    with listener, TemporaryDirectory(prefix="skerry-previews-") as copies:
        access, runs = Access(), Runs(client, folder)
        place = {"cluster": cluster, "folder": str(folder)}
        application = _application(access, Api(client, runs, Previews(client, Path(copies)), place))
        try:
            with _in_background(application, listener):
                yield Console(f"http://127.0.0.1:{listener.getsockname()[1]}", access, runs)
        finally:
            runs.cancel_own()


def _application(access: Access, api: Api) -> web.Application:
    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(PAGES / "index.html")

    # Twice the limit, so that a manifest just past it gets the model's own message.
    application = web.Application(middlewares=[access.guard], client_max_size=2 * limits.MANIFEST_BYTES)
    application.on_response_prepare.append(add_headers)
    application.add_routes(
        [web.get("/", index), web.static("/pages", PAGES), web.post("/ticket", access.redeem), *api.routes()]
    )
    return application


@contextmanager
def _in_background(application: web.Application, listener: socket.socket) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    thread = threading.Thread(target=loop.run_forever, name="console", daemon=True)
    with ExitStack() as undo:
        undo.callback(loop.close)
        thread.start()
        undo.callback(thread.join)
        undo.callback(loop.call_soon_threadsafe, loop.stop)
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        undo.callback(lambda: asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result())
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield
