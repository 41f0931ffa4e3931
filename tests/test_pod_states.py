"""Faults at a pod's start that have passed."""

from skerry_operator.kubernetes.pods.specs import CONTAINER
from skerry_operator.kubernetes.pods.states import FaultTimer, failed_mount, is_pulling_again, is_starting


def test_only_the_present_fault_is_timed():
    timer = FaultTimer()
    seen = [(0, "ErrImagePull"), (9, "ImagePullBackOff"), (20, "Starting"), (90, "ErrImagePull"), (95, "FailedMount")]
    assert [timer.observe(reason, now) for now, reason in seen] == [0, 9, 0, 0, 0]


def test_a_pull_that_is_under_way_is_no_fault():
    failed = {"reason": "Failed", "message": 'Failed to pull image "a": timeout', "count": 1}
    echo = {"reason": "Failed", "message": "Error: ErrImagePull", "count": 1}
    assert not is_pulling_again("ImagePullBackOff", [{"reason": "Pulling", "count": 1}, failed, echo])
    assert is_pulling_again("ImagePullBackOff", [{"reason": "Pulling", "count": 2}, failed, echo])
    assert not is_pulling_again("CreateContainerConfigError", [{"reason": "Pulling", "count": 1}])


def test_a_secret_that_came_late_is_no_fault():
    missing = {"reason": "FailedMount", "message": 'secret "a" not found'}
    assert failed_mount([missing]) == missing["message"]
    assert failed_mount([missing, {"reason": "Pulling"}]) is None


def test_a_pod_is_starting_from_when_it_has_a_node_until_its_container_runs():
    def pod(node, phase="Pending", **state):
        containers = [{"name": CONTAINER, "state": state}] if state else []
        return {"spec": {"nodeName": node}, "status": {"phase": phase, "containerStatuses": containers}}

    assert is_starting(pod("a")) and is_starting(pod("a", waiting={}))
    assert not any(map(is_starting, [pod(None), pod("a", "Failed"), pod("a", running={}), pod("a", terminated={})]))
