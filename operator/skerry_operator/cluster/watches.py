"""kopf, as the source of events. Its handlers only pass on what they see."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import kopf

from skerry_model.resource import GROUP, PLURAL, VERSION
from skerry_operator.cluster.kube import Body, service_account, trimmed
from skerry_operator.launchers.pod_specs import ENGINES

Sink = Callable[[Body, bool], None]
"""Takes an object, and whether it is gone."""

_log = logging.getLogger(__name__)


def _login(**_: Any) -> kopf.ConnectionInfo:
    """kopf's own login names a host for which the API server need not have a certificate. It is called on any 401."""
    account = service_account()
    token = account.api_key["BearerToken"].split()[-1]
    return kopf.ConnectionInfo(server=account.host, ca_path=account.ssl_ca_cert, token=token, trust_env=True)


def _own_copy(body: Body) -> Body:
    return trimmed(body | {"metadata": dict(body["metadata"])})


def start_watching(namespace: str, blocks: Sink, pods: Sink) -> None:
    """kopf gets a thread and a loop of its own, because when it stops it cancels every task in its loop."""
    loop = asyncio.get_running_loop()
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(_login)

    def forward_to(sink: Sink) -> Callable[..., Any]:
        async def handler(event: Body, **_: Any) -> None:
            loop.call_soon_threadsafe(sink, _own_copy(event["object"]), event["type"] == "DELETED")

        return handler

    kopf.on.event(GROUP, VERSION, PLURAL, id="blocks", registry=registry)(forward_to(blocks))
    kopf.on.event("", "v1", "pods", id="pods", registry=registry)(forward_to(pods))

    def watch() -> None:
        while True:
            settings = kopf.OperatorSettings()
            settings.scanning.disabled = True
            settings.posting.enabled = False
            settings.watching.chunk_size = 500
            settings.networking.error_backoffs = [0.5, 1, 1, 2, 2]
            settings.watching.label_selectors["", "v1", "pods"] = ENGINES
            try:
                asyncio.run(
                    kopf.operator(registry=registry, settings=settings, standalone=True, namespaces=[namespace])
                )
            except Exception as error:  # kopf gives up on an API server that is down for long
                _log.warning("the watches ended, and start again: %r", error)
            time.sleep(1)

    threading.Thread(target=watch, name="kopf", daemon=True).start()
