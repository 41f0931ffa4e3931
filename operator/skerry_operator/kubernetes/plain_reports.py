"""Takes HTTP reports from engines launched before the API had TLS. A lost `ready()` would stall their blocks."""

import asyncio
import logging

from aiohttp import web

from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.pods.specs import ENGINES
from skerry_operator.launchers.reports import URL_VARIABLE

_log = logging.getLogger(__name__)
_PORT = 8080
_POLL_INTERVAL = 10  # seconds


async def serve_plain_reports(kube: Kube, reports: web.AppRunner, host: str | None) -> None:
    """For the leader, whose predecessor can launch no more. The port is open only while such an engine is left."""

    async def is_needed() -> bool:
        return any(map(_reports_in_plain, await kube.list(kube.pods, labelSelector=ENGINES)))

    if await is_needed():
        site = web.TCPSite(reports, host, _PORT)
        await site.start()
        _log.info("port %d takes reports without TLS, until the engines from before the upgrade have ended", _PORT)
        while await is_needed():
            await asyncio.sleep(_POLL_INTERVAL)
        await site.stop()


def _reports_in_plain(pod: Body) -> bool:
    variables = (each for container in pod["spec"]["containers"] for each in container.get("env", []))
    return any(each["name"] == URL_VARIABLE and each.get("value", "").startswith("http:") for each in variables)
