"""Watches of pods and ProcessingBlocks, which only forward events."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import kopf

from skerry_model.resource import GROUP, PLURAL, VERSION
from skerry_operator.kubernetes.client import Body, Kube, service_account, trimmed
from skerry_operator.kubernetes.informer import Informer
from skerry_operator.kubernetes.pods.specs import ENGINES

Sink = Callable[[Body, bool], None]
"""Takes an object, and whether it is gone."""

_log = logging.getLogger(__name__)


async def follow_pods(kube: Kube, sink: Sink) -> None:
    """Pods are too many for kopf, which spends a worker on each, and whose thread would flood the controllers' loop."""
    last: dict[str, Body] = {}

    def on_event(uid: str, body: Body | None) -> None:
        if body:
            last[uid] = trimmed(body)
        sink(body or last.pop(uid), body is None)

    informer = Informer(kube, kube.pods, on_event, labelSelector=ENGINES)
    await informer.load()
    await informer.follow()


def watch_blocks(namespace: str, sink: Sink) -> None:
    """kopf gets a thread and a loop of its own, because when it stops it cancels every task in its loop."""
    loop = asyncio.get_running_loop()
    registry = kopf.OperatorRegistry()

    async def forward(event: Any, **_: Any) -> None:
        block = event["object"] | {"metadata": dict(event["object"]["metadata"])}
        loop.call_soon_threadsafe(sink, trimmed(block), event["type"] == "DELETED")

    kopf.on.login(registry=registry)(_login)
    kopf.on.event(GROUP, VERSION, PLURAL, id="blocks", registry=registry)(forward)

    def watch() -> None:
        while True:
            settings = kopf.OperatorSettings()
            settings.scanning.disabled = True
            settings.posting.enabled = False
            settings.watching.chunk_size = 500
            settings.networking.error_backoffs = [0.5, 1, 1, 2, 2]
            try:
                asyncio.run(
                    kopf.operator(registry=registry, settings=settings, standalone=True, namespaces=[namespace])
                )
            except Exception as error:  # kopf gives up on an API server that is down for long
                _log.warning("the watch of blocks ended, and starts again: %r", error)
            time.sleep(1)

    threading.Thread(target=watch, name="kopf", daemon=True).start()


def _login(**_: Any) -> kopf.ConnectionInfo:
    """kopf's own login names a host for which the API server need not have a certificate. It is called on any 401."""
    account = service_account()
    token = account.api_key["BearerToken"].split()[-1]
    return kopf.ConnectionInfo(server=account.host, ca_path=account.ssl_ca_cert, token=token, trust_env=True)
