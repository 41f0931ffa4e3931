"""Reports from an engine to the operator, over TLS and from before it."""

import asyncio
import ssl
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

from aiohttp import web

from skerry_engines.report_connection import ReportConnection
from skerry_operator.kubernetes import plain_reports
from skerry_operator.launchers.reports import ROUTE, Reports
from tests.services.certificates import issue
from tests.services.ports import free_port
from tests.waiting import wait_until


@asynccontextmanager
async def running(reports):
    application = web.Application()
    application.router.add_post(ROUTE, reports.handle)
    runner = web.AppRunner(application)
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


def post(env):
    with closing(ReportConnection(env["SKERRY_REPORT_URL"], env["SKERRY_REPORT_TOKEN"], 10)) as connection:
        return connection.post(b'{"ready": true}')


def test_an_engine_reports_only_to_a_server_of_its_authority_and_name(tmp_path, monkeypatch):
    issue(tmp_path, "server", issue(tmp_path, "ours"))
    issue(tmp_path, "other")
    tls, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")

    async def is_heard(host, authority):
        reports, heard = Reports("secret", f"https://{host}:{port}", (tmp_path / f"{authority}.crt").read_text()), []
        reports.listeners["engine"] = heard.append
        env = await reports.environment("engine")
        monkeypatch.setenv("SKERRY_REPORT_CA", env["SKERRY_REPORT_CA"])
        async with running(reports) as runner:
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
            assert await asyncio.to_thread(post, env) == bool(heard)
        return bool(heard)

    assert asyncio.run(is_heard("127.0.0.1", "ours"))
    assert not asyncio.run(is_heard("127.0.0.1", "other"))
    assert not asyncio.run(is_heard("localhost", "ours"))


def test_the_plain_port_is_open_only_while_an_engine_needs_it(monkeypatch):
    monkeypatch.setattr(plain_reports, "_PORT", port := free_port())
    monkeypatch.setattr(plain_reports, "_POLL_INTERVAL", 0.01)
    reports, urls = Reports("secret", f"http://127.0.0.1:{port}"), ["https://new", "http://old"]

    async def pods(*_, **__):
        return [{"spec": {"containers": [{"env": [{"name": "SKERRY_REPORT_URL", "value": url}]}]}} for url in urls]

    async def main():
        env = await reports.environment("engine")
        async with running(reports) as runner:
            kube = SimpleNamespace(list=pods, pods="/pods")
            serving = asyncio.create_task(plain_reports.serve_plain_reports(kube, runner, "127.0.0.1"))
            await asyncio.to_thread(wait_until, lambda: post(env))
            urls.pop()
            await serving
            assert not await asyncio.to_thread(post, env)

    asyncio.run(main())
