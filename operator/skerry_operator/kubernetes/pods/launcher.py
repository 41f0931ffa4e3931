"""Runs members as pods."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skerry_buffer import Buffer
from skerry_engines.kinds import member_count
from skerry_engines.kinds.member import MAIN
from skerry_engines.supervisor import notes
from skerry_model.engine import EngineConfig, Port
from skerry_model.events import Submission
from skerry_operator.kubernetes.client import ApiError, Body, Kube, is_newer
from skerry_operator.kubernetes.pods import states as pod_states
from skerry_operator.kubernetes.pods.logs import MAX_FOLLOWED, PodLog, read_live_log
from skerry_operator.kubernetes.pods.network_policies import admit_members, remove_policy
from skerry_operator.kubernetes.pods.services import close_service, open_service
from skerry_operator.kubernetes.pods.specs import (
    ENGINE_LABEL,
    ENGINES,
    LOG_ANNOTATION,
    build_claim,
    build_pod,
    pod_name,
    supervisor_command,
)
from skerry_operator.kubernetes.pods.supervisor import IN_OWN_IMAGE, install
from skerry_operator.kubernetes.settings import Settings
from skerry_operator.launchers.launcher import STOP_GRACE, CannotStart, Job, MemberExit, MemberHandle
from skerry_operator.launchers.member_notes import explained, read_wait, unobserved_exit, was_terminated

_SLOW_START = 5  # seconds, after which a pod's Events are read for the reason
_NOTE_INTERVAL = 3  # seconds between checks of what a running pod waits for
_STOP_TIMEOUT = 20  # seconds past its grace, after which a pod that was told to stop counts as lost
_KUBELET_LAG = 10  # seconds past its grace, by when the kubelet has stopped a deleted pod
_TERMINATED = MemberExit("Lost", message="its pod got a termination signal that Skerry did not send")


@dataclass(eq=False)
class _Pod:
    name: str
    log: PodLog
    handle: MemberHandle | None = None
    body: Body | None = None
    gone: bool = False
    stopped_at: float | None = None


class PodLauncher:
    python = "python"
    shares_host = False
    survives_restart = limits_memory = runs_images = True

    def __init__(self, kube: Kube, buffer: Buffer, settings: Settings) -> None:
        self._kube, self._buffer, self._settings = kube, buffer, settings
        self._claims = f"{kube.core}/persistentvolumeclaims"
        self.pinned_to: str | None = None
        self._engines: defaultdict[str, dict[str, _Pod]] = defaultdict(dict)
        self._log_slots = asyncio.Semaphore(MAX_FOLLOWED)
        self._installed: str | None = None
        self._installing = asyncio.Lock()

    def supervisor(self, engine: EngineConfig) -> list[str]:
        return supervisor_command(engine, self._settings)

    def on_event(self, body: Body, gone: bool) -> None:
        metadata = body["metadata"]
        pod = self._engines.get(metadata["labels"].get(ENGINE_LABEL), {}).get(metadata["name"])
        if pod is None or (pod.body and pod.body["metadata"]["uid"] != metadata["uid"]):
            return
        # What is seen of a pod after its end, such as its deletion, changes nothing.
        if is_newer(body, pod.body) and not (pod.body and pod_states.exit_of(pod.body, stopped=True)):
            pod.body = body
        pod.gone |= gone
        if pod.handle:
            pod.handle.wakeup.set()

    async def resync(self, *, sweep: bool) -> None:
        """Catches what the watch has missed, and removes pods that belong to no attempt."""
        known = {pod.name: pod.body for pods in self._engines.values() for pod in pods.values() if pod.body}
        followed = set(self._engines)
        orphans = []
        for body in await self._kube.list(self._kube.pods, labelSelector=ENGINES):
            metadata = body["metadata"]
            known.pop(metadata["name"], None)
            self.on_event(body, gone=False)
            if (engine := metadata["labels"].get(ENGINE_LABEL)) not in followed and engine not in self._engines:
                orphans.append(body)
        for body in known.values():
            self.on_event(body, gone=True)
        await asyncio.gather(*(self._remove_orphan(body) for body in orphans if sweep))

    async def live_log(self, engine: str, member: str, path: str, offset: int) -> bytes | None:
        return await read_live_log(self._kube, pod_name(engine, member), self._buffer.real_path(path), offset)

    async def run(self, job: Job, handle: MemberHandle) -> MemberExit:
        name, pods = pod_name(job.engine.name, handle.member.name), self._engines[job.engine.name]
        if name in pods and not handle.adopt:  # a worker's replacement
            if self._settings.kueue_queue:
                return MemberExit("Lost", message="it ended early, and Kueue admits an engine's pods only together")
            await self._remove(pods[name])
        log = pods[name].log if name in pods else self._log_of(name, job.logs.path(handle.member.name))
        pod = pods[name] = _Pod(name, log)
        island = self._buffer.real_path(job.island.path)
        body = await (self._find(pod, island, handle) if handle.adopt else self._create(job, handle))
        if isinstance(body, MemberExit):
            await self._wait_for_termination(job, pod, handle)
            return body
        if pod.body is None or pod.body["metadata"]["uid"] != body["metadata"]["uid"]:
            pod.body, pod.gone = body, False
        pod.handle = handle
        self.on_event(body, gone=False)
        movable = bool(handle.machine) and not (
            self.pinned_to or handle.adopt or any(each.claim for each in job.mounts)
        )
        if (ended := await self._follow(pod, handle, island, movable=movable)) is None:
            handle.machine = None
            return await self.run(job, handle)
        if ended.cause == "Error" and await self._was_terminated(pod, handle, island):
            ended = replace(_TERMINATED, machine=ended.machine)
        if ended.cause == "Lost":
            await self._wait_for_termination(job, pod, handle)
        if ended.cause and ended.cause != "CannotStart":
            ended = await asyncio.to_thread(explained, ended, island, handle.member.name)
            if ended.cause == "CannotStart":
                image = job.engine.image or self._settings.image
                return replace(ended, message=f"its program could not be started in {image}: {ended.message}")
        if ended.cause in ("Error", "OutOfMemory"):
            return replace(ended, last_lines=await log.last_lines())
        return ended

    async def clear(self, engine: str) -> None:
        await asyncio.gather(*map(self._remove, self._engines[engine].values()))
        if len(self._engines[engine]) > 1:
            with suppress(ApiError):  # then it goes with its block
                await remove_policy(self._kube, engine)
        del self._engines[engine]

    async def release(self, claims: list[str]) -> None:
        for name in claims:
            await self._kube.find("DELETE", f"{self._claims}/{name}")

    async def open_ports(self, service: str, engine: EngineConfig, block: Submission) -> tuple[str, dict[str, Port]]:
        return await open_service(self._kube, service, engine, block)

    async def close_ports(self, service: str) -> None:
        await close_service(self._kube, service)

    async def _find(self, pod: _Pod, island: Path, handle: MemberHandle) -> Body | MemberExit:
        body = await self._kube.find("GET", f"{self._kube.pods}/{pod.name}")
        if body and "deletionTimestamp" not in body["metadata"]:
            return body
        if body and _is_finishing(island, handle) and not await self._was_terminated(pod, handle, island):
            pod.stopped_at = time.monotonic()  # by the previous operator
            return body
        pod.body = body
        message = "its pod was gone when the operator came back"
        return await asyncio.to_thread(unobserved_exit, message, island, handle.member.name)

    @staticmethod
    async def _was_terminated(pod: _Pod, handle: MemberHandle, island: Path) -> bool:
        """Whether others sent it SIGTERM. Its pod may not show that yet, or ever if the node shuts down."""
        return pod.stopped_at is None and await asyncio.to_thread(was_terminated, island, handle.member.name)

    async def _supervisor_folder(self, engine: EngineConfig) -> str | None:
        if self.supervisor(engine) == IN_OWN_IMAGE:
            return None
        async with self._installing:
            try:
                self._installed = self._installed or await asyncio.to_thread(install, self._buffer)
            except OSError as error:
                raise CannotStart(f"Skerry's supervisor could not be put in the buffer: {error}") from None
            return self._installed

    async def _create(self, job: Job, handle: MemberHandle) -> Body | MemberExit:
        try:
            body = build_pod(job, handle, self._settings, self.pinned_to, await self._supervisor_folder(job.engine))
        except CannotStart as fault:
            return MemberExit("CannotStart", message=str(fault))
        deadline = time.monotonic() + self._settings.start_deadline
        while True:
            try:
                if handle.member.name == MAIN and member_count(job.engine) > 1:  # no member talks before this one runs
                    await admit_members(self._kube, job.engine.name, job.submission)
                for claim in job.island.claims.values():
                    await self._kube.ensure(self._claims, build_claim(claim, job.submission))
                return await self._kube.call("POST", self._kube.pods, body)
            except ApiError as error:
                message, full = f"its pod was refused: {error}", "exceeded quota" in str(error)
                if error.status == 409:  # our own request, which succeeded without a response, or a race for the quota
                    found = await self._kube.find("GET", f"{self._kube.pods}/{body['metadata']['name']}")
                    if found and "deletionTimestamp" not in found["metadata"]:
                        return found
                elif not full:
                    return MemberExit("CannotStart", message=message)
            if handle.grace is not None or time.monotonic() > deadline:
                return MemberExit("CannotStart", message=message, passing=True)
            handle.report(running=False, waits=("PodRefused", message))
            await handle.wait_for_wakeup(1)

    async def _follow(self, pod: _Pod, handle: MemberHandle, island: Path, *, movable: bool) -> MemberExit | None:
        """None if its node would not take it, and it was withdrawn so that Kubernetes can choose another."""
        began, faults, started = time.monotonic(), pod_states.FaultTimer(), False
        waits = None
        while True:
            assert pod.body
            if ended := pod_states.exit_of(pod.body, stopped=pod.stopped_at is not None):
                return ended
            now, machine = time.monotonic(), pod.body["spec"].get("nodeName")
            started |= pod_states.is_running(pod.body)
            if pod.gone and pod.stopped_at is not None and not started:
                return MemberExit("CannotStart", message="it was stopped before it started")
            if pod.gone or (pod.stopped_at and now > pod.stopped_at + (handle.grace or 0) + _STOP_TIMEOUT):
                return MemberExit("Lost", message="its pod was not seen to end", machine=machine)
            if handle.grace is not None and pod.stopped_at is None:
                if started and await self._was_terminated(pod, handle, island):
                    return replace(_TERMINATED, machine=machine)
                await self._stop(pod, handle.grace)
            elif started:
                handle.node, handle.image = machine, pod_states.image_of(pod.body)
                handle.report(running=True, waits=waits)
                pod.log.follow()
                await handle.wait_for_wakeup(_NOTE_INTERVAL if pod.stopped_at is None else 1)
                if not handle.wakeup.is_set():
                    waits = await asyncio.to_thread(read_wait, island, handle.member.name)
            elif self._settings.kueue_queue and pod.stopped_at is None and pod.body["spec"].get("schedulingGates"):
                handle.report(running=False, waits=("Gated", f"waits in Kueue's queue {self._settings.kueue_queue}"))
                await handle.wait_for_wakeup(None)
                began = time.monotonic()
            else:
                seen = pod.body
                reason, message = await self._wait_of(seen, slow=now > began + _SLOW_START)
                if movable and reason == "Unschedulable" and now > began + _SLOW_START and await self._withdraw(pod):
                    return None
                faulty_for = faults.observe(reason, now)
                if reason in pod_states.FAULTS:
                    overdue = faulty_for > self._settings.cannot_start_deadline
                    if overdue and now < began + self._settings.start_deadline:
                        overdue = not pod_states.is_pulling_again(reason, await self._events_of(seen))
                    if overdue or pod_states.is_permanent(reason):
                        return MemberExit("CannotStart", message=message, machine=machine)
                elif now > began + self._settings.start_deadline:
                    return MemberExit("CannotStart", message=f"it did not start in time: {message}", passing=True)
                handle.report(running=False, waits=(reason, message))
                if pod.body is seen:
                    await handle.wait_for_wakeup(2)

    @staticmethod
    async def _wait_for_termination(job: Job, pod: _Pod, handle: MemberHandle) -> None:
        """Holds back the end of a pod that is being deleted, for as long as it may still change its island.

        A running container may flush `keep` data. For one that is starting, the container runtime would create the
        discarded island's mount points again, as root, and the operator could never remove them.
        """
        grace = pod.body["metadata"].get("deletionGracePeriodSeconds", STOP_GRACE) if pod.body else 0
        deadline = time.monotonic() + grace + _KUBELET_LAG
        while pod.body and not pod.gone and time.monotonic() < deadline:
            if not (pod_states.is_starting(pod.body) or (job.island.kept and pod_states.is_running(pod.body))):
                return
            await handle.wait_for_wakeup(0.5)

    async def _wait_of(self, body: Body, *, slow: bool) -> tuple[str, str]:
        reason, message = pod_states.wait_of(body)
        mounts_secret = any("secret" in volume for volume in body["spec"]["volumes"])
        may_lack_one = reason == "Starting" and slow and mounts_secret
        if may_lack_one and (fault := pod_states.failed_mount(await self._events_of(body))):
            return "FailedMount", fault
        return reason, message

    async def _events_of(self, body: Body) -> list[Body]:
        selector = f"involvedObject.uid={body['metadata']['uid']}"
        return await self._kube.list(f"{self._kube.core}/events", fieldSelector=selector)

    async def _withdraw(self, pod: _Pod) -> bool:
        """Deletes the pod only if it is still as it was last seen, on no node, so that it cannot have run."""
        assert pod.body
        unchanged = {key: pod.body["metadata"][key] for key in ("uid", "resourceVersion")}
        if pod.body["spec"].get("nodeName"):
            return False
        try:
            await self._kube.call("DELETE", f"{self._kube.pods}/{pod.name}", {"preconditions": unchanged})
        except ApiError:
            return False
        pod.gone = True
        return True

    async def _stop(self, pod: _Pod, grace: int) -> None:
        # Once the container has ended the pod goes at once, and its log with it.
        await asyncio.wait([asyncio.create_task(pod.log.catch_up())], timeout=2)
        pod.stopped_at = time.monotonic()
        assert pod.body
        await self._delete(pod.body, grace)

    def _log_of(self, pod: str, path: str) -> PodLog:
        return PodLog(self._kube, pod, self._buffer.real_path(path), self._log_slots)

    async def _remove_orphan(self, body: Body) -> None:
        """It may be flushing `keep` data, which is rescued once the pod has gone, so it gets its grace period."""
        name, log = body["metadata"]["name"], body["metadata"].get("annotations", {}).get(LOG_ANNOTATION)
        if log:
            await self._remove(_Pod(name, self._log_of(name, log), body=body), STOP_GRACE)
        else:
            await self._delete(body, STOP_GRACE)

    async def _remove(self, pod: _Pod, grace: int = 0) -> None:
        if pod.body and not pod.gone:
            await pod.log.save()
            await self._delete(pod.body, grace)
        await pod.log.close()

    async def _delete(self, body: Body, grace: int) -> None:
        options = {"gracePeriodSeconds": grace, "preconditions": {"uid": body["metadata"]["uid"]}}
        with suppress(ApiError):  # it has gone already; any other orphan is deleted by the next resync
            await self._kube.call("DELETE", f"{self._kube.pods}/{body['metadata']['name']}", options)


def _is_finishing(island: Path, handle: MemberHandle) -> bool:
    return handle.grace is not None and notes.exists(str(island / notes.FINISH_FILE))
