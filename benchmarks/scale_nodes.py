"""Plays kube-scheduler and the kubelets: binds each pod where it asks to be, starts it, ends it and serves its log."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from benchmarks.scale_cluster import HOST
from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.informer import Informer
from skerry_operator.kubernetes.pods.specs import CONTAINER, MACHINE_ANNOTATION
from tests.services.ports import free_port

NODES = 500
CPUS = 2  # of each


class Nodes:
    def __init__(self, kube: Kube, group: asyncio.TaskGroup) -> None:
        self._kube, self._group = kube, group
        self.pods: dict[str, str] = {}
        """The name of each pod that exists, by UID."""
        self.holding = False
        """Whether pods run until they are ended, or end as soon as they have started."""
        self.held: list[str] = []

    def on_change(self, uid: str, pod: Body | None) -> None:
        if pod is None:
            del self.pods[uid]
        elif uid not in self.pods:
            self.pods[uid] = pod["metadata"]["name"]
            self._group.create_task(self._run(self.pods[uid], pod["metadata"]["annotations"][MACHINE_ANNOTATION]))

    async def release(self) -> None:
        held, self.held, self.holding = self.held, [], False
        await asyncio.gather(*map(self.end, held))

    async def end(self, name: str) -> None:
        await self._report(name, "Succeeded", {"terminated": {"exitCode": 0, "reason": "Completed"}})

    async def _run(self, name: str, node: str) -> None:
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        await self._kube.find("POST", f"{self._kube.pods}/{name}/binding", binding)
        await self._report(name, "Running", {"running": {}})
        if self.holding:
            self.held.append(name)
        else:
            await self.end(name)

    async def _report(self, name: str, phase: str, state: Body) -> None:
        status = {"phase": phase, "containerStatuses": [{"name": CONTAINER, "state": state}]}
        patch = [{"op": "add", "path": f"/status/{field}", "value": value} for field, value in status.items()]
        await self._kube.find("PATCH", f"{self._kube.pods}/{name}/status", patch)


@asynccontextmanager
async def simulated_nodes(kube: Kube, folder: Path) -> AsyncIterator[Nodes]:
    async def log(_: web.BaseRequest) -> web.Response:
        return web.Response(text="2026-01-01T00:00:00.000000000Z done\n")

    tls, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    tls.load_cert_chain(folder / "ca.crt", folder / "tls.key")
    kubelet = web.ServerRunner(web.Server(log, access_log=None))
    await kubelet.setup()
    await web.TCPSite(kubelet, HOST, port, ssl_context=tls).start()
    status = {
        "capacity": {"cpu": str(CPUS), "memory": "16Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": HOST}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    for number in range(NODES):
        await kube.call("POST", "/api/v1/nodes", {"metadata": {"name": f"node-{number}"}, "status": status})
    async with asyncio.TaskGroup() as group:
        nodes = Nodes(kube, group)
        informer = Informer(kube, kube.pods, nodes.on_change)
        await informer.load()
        following = group.create_task(informer.follow())
        yield nodes
        following.cancel()
    await kubelet.cleanup()
