"""Keeps the scheduler's view of the cluster up to date: its nodes, other tenants' pods and the namespace's quotas."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import replace

from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.informer import Informer
from skerry_operator.kubernetes.nodes import OtherPod, read_node, read_pod, read_quota
from skerry_operator.scheduler.machines import SHARED, Machine
from skerry_operator.scheduler.scheduler import Scheduler

_UNENDED = "status.phase!=Succeeded,status.phase!=Failed"


class CapacityWatcher:
    def __init__(self, scheduler: Scheduler, namespace: str, only: str | None) -> None:
        """`only` is the one node that engines can use, if they are pinned."""
        self._scheduler, self._namespace, self._only = scheduler, namespace, only
        self._nodes: dict[str, Machine] = {}
        self._names: dict[str, str] = {}  # of nodes, by UID
        self._pods: dict[str, OtherPod] = {}
        self._on: defaultdict[str, dict[str, OtherPod]] = defaultdict(dict)
        self._quotas: dict[str, list[tuple[str, str, int]]] = {}
        self._changed: set[str] = set()
        self._wakeup = asyncio.Event()
        self._informers: list[Informer] = []

    async def load(self, kube: Kube) -> None:
        self._informers = [Informer(kube, "/api/v1/nodes", self.on_node)]
        if not self._scheduler.policy.kueue:
            self._informers += [
                Informer(kube, "/api/v1/pods", self.on_pod, fieldSelector=_UNENDED),
                Informer(kube, f"{kube.core}/resourcequotas", self.on_quota),
            ]
        await asyncio.gather(*(informer.load() for informer in self._informers))
        self.update_scheduler()

    async def follow(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self._informers:
                group.create_task(informer.follow())
            while await self._wakeup.wait():
                self.update_scheduler()

    def update_scheduler(self) -> None:
        changed, self._changed = self._changed, set()
        self._wakeup.clear()
        machines = [self._machine(name) for name in changed if name in self._nodes]
        self._scheduler.update(
            machines + [self._quota()] * (SHARED in changed), changed - self._nodes.keys() - {SHARED}
        )

    def on_node(self, uid: str, body: Body | None) -> None:
        if body is None:
            name = self._names.pop(uid, None)
            if name and name not in self._names.values():  # another may have taken its name
                del self._nodes[name]
                self._mark_changed(name)
        elif self._only in (None, (machine := read_node(body)).name):
            self._names[uid] = machine.name
            if self._nodes.get(machine.name) != machine:
                self._nodes[machine.name] = machine
                self._mark_changed(machine.name)

    def on_pod(self, uid: str, body: Body | None) -> None:
        before, pod = self._pods.pop(uid, None), read_pod(body, self._namespace) if body else None
        if pod:
            self._pods[uid] = pod
        for each in filter(None, (before, pod)) if before != pod else ():
            for place in filter(None, (each.node, SHARED if each.charged else None)):
                if each is pod:
                    self._on[place][uid] = each
                else:
                    del self._on[place][uid]
                if place in self._nodes or (place == SHARED and self._quotas):
                    self._mark_changed(place)

    def on_quota(self, uid: str, body: Body | None) -> None:
        before = self._quotas.pop(uid, [])
        if limits := list(read_quota(body)) if body else []:
            self._quotas[uid] = limits
        if limits != before:
            self._mark_changed(SHARED)

    def _mark_changed(self, name: str) -> None:
        self._changed.add(name)
        self._wakeup.set()

    def _machine(self, name: str) -> Machine:
        node, pods = self._nodes[name], self._on[name].values()
        permanent = sum((pod.requests for pod in pods if pod.permanent), Counter[str]())
        temporary = sum((pod.requests for pod in pods if not pod.permanent), Counter[str]())
        return replace(node, capacity=node.capacity - permanent, foreign=temporary)

    def _quota(self) -> Machine:
        """The tightest quota, less the namespace's other pods. Its `status.used` lags, and counts engines too."""
        ever, now, pods = Counter[str](), Counter[str](), self._on[SHARED].values()
        for resource, charge, hard in (limit for limits in self._quotas.values() for limit in limits):
            most = max(0, hard - sum(pod.charged[charge] for pod in pods if pod.permanent))
            left = max(0, hard - sum(pod.charged[charge] for pod in pods))
            ever[resource], now[resource] = min(most, ever.get(resource, most)), min(left, now.get(resource, left))
        return Machine(SHARED, ever, ever - now)
