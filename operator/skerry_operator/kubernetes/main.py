"""The operator's process. Every replica serves the API, and the one that holds the lease runs the controllers."""

import asyncio
import gc
import logging
import os
import signal
import ssl
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from skerry_buffer import PRODUCTS, Buffer
from skerry_config_db import Fenced, Lease, keys
from skerry_config_db.etcd import EtcdStore
from skerry_engines.encryption import Cipher
from skerry_model import units
from skerry_model.api import TOKEN_HEADER
from skerry_operator.api.app import build_app, has_token
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.controller.processing import ProcessingController
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.kubernetes.blocks import Blocks
from skerry_operator.kubernetes.capacity_watcher import CapacityWatcher
from skerry_operator.kubernetes.client import UNREACHABLE, Kube
from skerry_operator.kubernetes.expiry import Expiry
from skerry_operator.kubernetes.kafka_logins import TopicsWithLogins
from skerry_operator.kubernetes.monitoring import JsonLines, Monitor
from skerry_operator.kubernetes.plain_reports import serve_plain_reports
from skerry_operator.kubernetes.pods.launcher import PodLauncher
from skerry_operator.kubernetes.settings import Settings
from skerry_operator.kubernetes.watches import follow_pods, watch_blocks
from skerry_operator.launchers.launcher import storage_for
from skerry_operator.launchers.reports import ROUTE, Reports
from skerry_operator.scheduler.live import BufferGauge, alarm
from skerry_operator.scheduler.policy import Policy
from skerry_operator.scheduler.scheduler import Scheduler

_log = logging.getLogger(__name__)
_RESYNC = 10  # seconds, as are the rest
_IDLE_RESYNC = 30
_STUCK = 300


class Operator:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._settings = settings = Settings.from_environment(environ)
        self._kube = Kube(settings.namespace)
        cipher = Cipher(lambda: settings.encryption_key)
        self._etcd = EtcdStore.from_environment(environ)
        self._buffer = buffer = Buffer(settings.buffer, mounted=True)
        self._record_store = RecordStore(self._etcd, buffer, cipher)
        self._launcher = PodLauncher(self._kube, buffer, settings)
        authority = (settings.api_certificates / "ca.crt").read_text()
        self._reports = Reports(settings.api_token, settings.api_url, authority)
        self._trust = ssl.create_default_context(cadata=authority)
        self._gauge = BufferGauge(buffer.root)
        policy = Policy(
            autoscaler=settings.autoscaler, kueue=bool(settings.kueue_queue), timeout=settings.start_deadline
        )
        self._scheduler = Scheduler(policy=policy, alarm=alarm, gauge=self._gauge)
        self._topics = TopicsWithLogins(environ, self._kube, buffer, shared=settings.kafka_shared_login)
        self._blocks: Blocks | None = None
        self._monitor = Monitor(buffer, lambda: self._blocks.controllers if self._blocks else None)
        self._processing = ProcessingController(
            self._record_store,
            storage_for(buffer, self._launcher, has_claims=bool(settings.storage.classes)),
            self._launcher,
            self._topics,
            self._scheduler,
            self._reports,
            start_deadline=settings.start_deadline,
            offered=settings.storage,
            products=settings.storage.products.url.rstrip("/") or PRODUCTS,
            on_commit=self._monitor.committed,
        )
        self._synced = 0.0

    async def run(self) -> None:
        """Returns on SIGTERM, and raises if the lease is lost. There is no clean shutdown: the next leader recovers."""
        await self._serve(self._api(), self._settings.listen_port)
        reports = web.Application()
        reports.router.add_post(ROUTE, self._report)
        leading = asyncio.create_task(self._lead(await self._serve(reports, self._settings.report_port)))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leading.cancel)
        with suppress(asyncio.CancelledError):
            await leading
        await asyncio.wait_for(self._etcd.close(), 3)

    async def _lead(self, reports: web.AppRunner) -> None:
        settings = self._settings
        if settings.own_etcd:  # the loss of its claim brings the leader back here, but not to its init container
            await self._etcd.set_up_users()
        lease = await self._etcd.acquire(keys.LEADER, f"{settings.pod_name} {settings.pod_ip}", wait=True)
        _log.info("%s leads", settings.pod_name)
        self._kube.lease = lease
        notes = await self._read_claim()
        capacity_watcher = CapacityWatcher(self._scheduler, settings.namespace, self._launcher.pinned_to)
        await capacity_watcher.load(self._kube)
        self._blocks = blocks = Blocks(self._kube, self._processing, lease, notes)
        async with asyncio.TaskGroup() as group:
            group.create_task(_until_lost(lease))
            group.create_task(capacity_watcher.follow())
            group.create_task(serve_plain_reports(self._kube, reports, settings.listen_host))
            group.create_task(blocks.run())
            await blocks.recovered.wait()
            watch_blocks(settings.namespace, blocks.on_event)
            group.create_task(follow_pods(self._kube, self._launcher.on_event))
            group.create_task(_every(1, self._show_outages))
            group.create_task(_every(1, self._resync))
            group.create_task(_every(_IDLE_RESYNC, self._topics.sweep))
            group.create_task(_every(_IDLE_RESYNC, self._topics.record_global_queues))
            group.create_task(_every(settings.compaction, self._etcd.compact))
            expiry = Expiry(self._kube, settings.expiry)
            group.create_task(_every(expiry.interval, expiry.sweep))
            self._processing.storage.empty_trash()

    async def _read_claim(self) -> list[str]:
        claim = await self._kube.call("GET", f"{self._kube.core}/persistentvolumeclaims/{self._settings.buffer_claim}")
        self._gauge.claimed = int(units.quantity(claim["status"].get("capacity", {}).get("storage", 0)))
        if "ReadWriteMany" in claim["spec"]["accessModes"]:
            self._buffer.boot = "shared"  # its server has the data, whichever node this operator is on
            return []
        self._scheduler.policy = replace(self._scheduler.policy, autoscaler=False)  # no new node could help
        self._launcher.pinned_to = node = self._settings.node_name
        return [f"all engines run on {node}, since the buffer is ReadWriteOnce; more nodes need ReadWriteMany"]

    async def _resync(self) -> None:
        assert self._blocks
        if time.monotonic() - self._synced > (_RESYNC if self._blocks.controllers else _IDLE_RESYNC):
            self._synced = time.monotonic()
            await self._blocks.resync()
            await self._launcher.resync(sweep=not self._blocks.faulted)

    async def _show_outages(self) -> None:
        assert self._blocks
        self._blocks.show_outages()

    def _api(self) -> web.Application:
        inspector = Inspector(self._record_store, self._launcher.live_log)
        application = build_app(inspector, self._settings.api_token, self._settings.viewer_token)
        application.router.add_get("/healthz", self._health)
        application.router.add_get("/readyz", self._health)
        application.router.add_get("/metrics", self._metrics)
        return application

    async def _serve(self, application: web.Application, port: int) -> web.AppRunner:
        folder, context = self._settings.api_certificates, ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, self._settings.listen_host, port, ssl_context=context).start()
        return runner

    async def _health(self, _: web.Request) -> web.Response:
        """Alive means making progress, or waiting for a service that a restart would not bring back."""
        waiting = self._etcd.outage or self._kube.outage
        for controller in self._blocks.controllers if self._blocks and not waiting else ():
            if controller.busy_since and time.monotonic() - controller.busy_since > _STUCK:
                raise web.HTTPInternalServerError(text=f"the controller of {controller.name} is stuck")
        return web.Response(text="ok")

    async def _metrics(self, request: web.Request) -> web.Response:
        settings = self._settings
        if not has_token(request, settings.metrics_token, settings.viewer_token, settings.api_token):
            raise web.HTTPUnauthorized
        return web.Response(body=self._monitor.exposition(), headers={"Content-Type": "text/plain; version=0.0.4"})

    async def _report(self, request: web.Request) -> web.Response:
        if self._blocks:
            return await self._reports.handle(request)
        try:  # a standby passes it on
            async with asyncio.timeout(2), aiohttp.ClientSession() as session:
                leader = (await self._etcd.holder(keys.LEADER) or "").rpartition(" ")[2]
                if leader in ("", self._settings.pod_ip):
                    raise web.HTTPServiceUnavailable
                async with session.post(
                    request.url.with_scheme("https").with_host(leader).with_port(self._settings.report_port),
                    data=await request.read(),
                    headers={TOKEN_HEADER: request.headers.get(TOKEN_HEADER, "")},
                    ssl=self._trust,
                    server_hostname=urlsplit(self._settings.api_url).hostname,
                ) as answer:
                    return web.Response(status=answer.status)
        except UNREACHABLE:
            raise web.HTTPServiceUnavailable from None


async def _until_lost(lease: Lease) -> None:
    await lease.lost()
    raise Fenced("the lease is lost")


async def _every(seconds: float, call: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await call()


async def _main() -> None:
    code = 0
    try:
        await Operator(os.environ).run()
    except* Fenced:
        # A container that keeps exiting is restarted ever more slowly, and a long outage of etcd is no fault of ours.
        _log.warning("the lease is lost, so this operator starts afresh as a standby")
        os.execv(sys.executable, sys.orig_argv)
    except* Exception:
        _log.exception("the operator stops")
        code = 1
    # Threads that are copying or waiting would hold up an ordinary exit, and none has anything to lose.
    os._exit(code)


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("kopf").setLevel(logging.WARNING)
    for noisy in ("kopf._core.reactor.running", "kafka"):  # what matters there is raised, and logged by us
        logging.getLogger(noisy).setLevel(logging.ERROR)
    gc.freeze()  # what the imports made need never be searched for cycles
    gc.set_threshold(10_000)
    asyncio.run(_main())
