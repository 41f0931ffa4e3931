"""Reads a member's state from its pod."""

from dataclasses import replace

from skerry_operator.kubernetes.client import Body
from skerry_operator.kubernetes.pods.specs import CONTAINER
from skerry_operator.launchers.launcher import MemberExit, exited, out_of_memory

_PERMANENT = ("InvalidImageName", "ErrImageNeverPull")
_PULLING = ("ErrImagePull", "ImagePullBackOff", *_PERMANENT)
FAULTS = (*_PULLING, "CreateContainerConfigError", "CreateContainerError", "FailedMount")
"""Waiting reasons that may be transient, and fail the attempt if they last."""


class FaultTimer:
    """Times a pod's present fault. One that has passed does not count against the next."""

    def __init__(self) -> None:
        self._fault, self._since = "", 0.0

    def observe(self, reason: str, now: float) -> float:
        """Gives the seconds for which the pod has waited for this reason."""
        fault = _PULLING[0] if reason in _PULLING else reason  # a failing pull goes back and forth between these
        if fault != self._fault:
            self._fault, self._since = fault, now
        return now - self._since


def _container(pod: Body) -> Body:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == CONTAINER), {"state": {}})


def is_running(pod: Body) -> bool:
    return "running" in _container(pod)["state"]


def is_starting(pod: Body) -> bool:
    """Whether a kubelet may be creating its container."""
    pending = pod.get("status", {}).get("phase", "Pending") == "Pending"
    return pending and bool(pod["spec"].get("nodeName")) and not _container(pod)["state"].keys() - {"waiting"}


def exit_of(pod: Body, *, stopped: bool) -> MemberExit | None:
    """The container's end, which is seen well before the pod's phase changes, and whatever a sidecar does.

    `stopped` says that we asked for the pod's deletion. If anyone else did, even exit code 0 is no success.
    """
    container, status = _container(pod), pod.get("status", {})
    end = container["state"].get("terminated")
    disruption: Body = next((each for each in status.get("conditions", []) if each["type"] == "DisruptionTarget"), {})
    if disruption.get("status") == "True" and not stopped:
        ended = MemberExit(
            "Lost", message=f"its pod was taken away: {disruption.get('message') or disruption['reason']}"
        )
    elif "deletionTimestamp" in pod["metadata"] and not stopped:
        ended = MemberExit("Lost", message="its pod was deleted")
    elif end and end.get("reason") in ("ContainerStatusUnknown", "Unknown"):
        ended = MemberExit("Lost", message="its node lost track of its container")
    elif end and end.get("reason") in ("StartError", "ContainerCannotRun"):
        fault = end.get("message", "").rpartition("container process: ")[2].removesuffix(": unknown")
        ended = MemberExit("CannotStart", message=f"its program could not be started in {_image(pod)}: {fault}")
    elif end and end.get("reason") == "OOMKilled":
        ended = out_of_memory(end["exitCode"], _spec(pod).get("resources", {}).get("limits", {}).get("memory"))
    elif status.get("phase") == "Failed" and (status.get("reason") or not end):
        ended = MemberExit("Lost", message=f"its node gave it up: {status.get('reason')}: {status.get('message')}")
    elif end:
        ended = exited(end["exitCode"])
    else:
        return None
    return replace(ended, machine=pod["spec"].get("nodeName"), image=image_of(pod))


def image_of(pod: Body) -> str | None:
    """The digest of what its container runs."""
    return _container(pod).get("imageID") or None


def wait_of(pod: Body) -> tuple[str, str]:
    """Why a pod's container is not running yet."""
    for condition in pod.get("status", {}).get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return condition.get("reason", "Unschedulable"), f"no node takes its pod: {condition.get('message')}"
    waiting = _container(pod)["state"].get("waiting", {})
    reason, message = waiting.get("reason"), waiting.get("message", "")
    if reason in _PULLING:
        return reason, f"the image {_image(pod)} cannot be pulled; check its name and imagePullSecrets: {message}"
    if reason in FAULTS:
        return reason, f"its container cannot be made: {message}"
    return "Starting", "its pod is starting"


def failed_mount(events: list[Body]) -> str | None:
    """Only an Event reports a Secret that cannot be mounted, and that Event remains once the mount succeeds."""
    if any(event.get("reason") in ("Pulling", "Pulled") for event in events):
        return None
    faults = (event["message"] for event in events if event.get("reason") == "FailedMount")
    return next((fault for fault in faults if "not found" in fault), None)


def is_pulling_again(reason: str, events: list[Body]) -> bool:
    """A pod goes on showing its last failed pull for as long as the next one takes."""
    begun = sum(event.get("count", 1) for event in events if event.get("reason") == "Pulling")
    failed = sum(event.get("count", 1) for event in events if "Failed to pull" in event.get("message", ""))
    return reason in _PULLING and begun > failed


def is_permanent(reason: str) -> bool:
    return reason in _PERMANENT


def _spec(pod: Body) -> Body:
    found: Body = next(each for each in pod["spec"]["containers"] if each["name"] == CONTAINER)
    return found


def _image(pod: Body) -> str:
    return str(_spec(pod)["image"])
