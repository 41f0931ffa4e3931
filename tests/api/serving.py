"""The operator's API on loopback, over a laptop's home."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

from skerry_operator.api.app import build_app
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.local.laptop import Laptop

TOKEN, VIEWER_TOKEN = "the-token", "a-viewers-token"


@contextmanager
def serving(home, live_log=None):
    """Yields the server's URL."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    laptop = Laptop(home)

    async def healthy(_):
        return web.Response(text="ok")

    async def start():
        application = build_app(Inspector(laptop.record_store, live_log), TOKEN, VIEWER_TOKEN)
        application.router.add_get("/healthz", healthy)
        runner = web.AppRunner(application, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        for ending in (runner.cleanup(), laptop.record_store.store.close()):
            asyncio.run_coroutine_threadsafe(ending, loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def reader_at(url):
    """The client's side of the API, without the API server's proxy between."""
    from kubernetes import client

    from skerry_client.cluster.connection import Connection
    from skerry_client.cluster.operator_api import OperatorApi

    settings = client.Configuration(host=url)
    settings.proxy = None
    return OperatorApi(Connection(client.ApiClient(settings), "default"), "", TOKEN)
