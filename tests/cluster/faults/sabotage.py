"""Ways to break a release, and a workflow whose product shows whether that mattered."""

import json
import re
from contextlib import contextmanager

from tests.cluster.harness import block, shell, until

WAIT_FOR_GO = 'while [ "$SKERRY_ATTEMPT" = 1 ] && [ ! -e scratch/go ]; do sleep 0.1; done'
# A disk that can move between the nodes, and that a real cluster would attach to one at a time.
DISK_CLASS = ("storage.classes.disk.storageClass=shared", "storage.classes.disk.accessMode=ReadWriteOnce")


def hash_chain(name, length, width=3):
    """Each stage hashes what the one before wrote, so that a repeated, lost or partial step changes the product."""
    step = 'echo "$SKERRY_STAGE $SKERRY_INDEX" | cat - $(find in -type f | sort) | sha256sum > out/x/sum'
    stages = []
    for number in range(length):
        fields = {"inputs": {"x": {"from": f"s{number - 1}.x"}}} if number else {}
        fields |= {"forEach": f"range({width})"} if number % 3 == 1 and number < length - 1 else {}
        stages.append(shell(f"s{number}", step, outputs={"x": {"product": number == length - 1}}, **fields))
    return block(name, *stages)


def start_chain(release, name):
    release.apply(hash_chain(name, 12))
    until(lambda: release.stage(name, "s2").get("phase") == "Succeeded")


def checksum(release, status):
    (product,) = status["products"]
    return release.read(status, product, "sum")


def evict(release, pod, **options):
    """As a drain does."""
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    path = f"/api/v1/namespaces/{release.namespace}/pods/{pod}/eviction"
    return release.kubectl("create", "--raw", path, "-f", "-", input=eviction, **options)


class Saboteur:
    def __init__(self, release, lab):
        self.release, self.lab = release, lab

    def let_go(self, pod):
        self.release.kubectl("exec", pod["metadata"]["name"], "--", "touch", "/island/scratch/go")

    def _ctr(self, pod, *arguments):
        return self.lab("node", pod["spec"]["nodeName"].removeprefix("node-"), "ctr", "-n", "k8s.io", *arguments).stdout

    def signal(self, pod, name):
        """Signals every process of the pod's container."""
        self._ctr(pod, "task", "kill", "--all", "--signal", name, _container(pod))

    def crash(self, pod):
        """Kills the pod's processes with no warning, and has it replaced with no back-off."""
        self.signal(pod, "SIGKILL")
        self.release.kubectl("delete", "pod", pod["metadata"]["name"], "--force", "--grace-period=0")

    def leader(self, other_than=None):
        def find():
            for pod in self.release.operators():
                log = self.release.kubectl(
                    "logs", pod["metadata"]["name"], "-c", "operator", check=False, timeout=20
                ).stdout
                turns = re.findall(r"leads|standby", log)
                if pod["metadata"]["name"] != other_than and turns[-1:] == ["leads"]:
                    return pod
            return None

        return until(find)

    @contextmanager
    def operator_down(self):
        self.release.kubectl("scale", "deployment/skerry-operator", "--replicas=0")
        try:
            until(lambda: "skerry-operator" not in self.release.kubectl("get", "pods").stdout)
            yield
        finally:
            self.release.kubectl("scale", "deployment/skerry-operator", "--replicas=1")

    @contextmanager
    def silenced(self, pod):
        """The pod's present connections to the API server carry nothing more, and are not closed. New ones work."""
        process = re.search(rf"{_container(pod)}\s+(\d+)", self._ctr(pod, "task", "list"))[1]

        def in_network(*command):
            node = pod["spec"]["nodeName"].removeprefix("node-")
            return self.lab("node", node, "nsenter", "-t", process, "-n", *command).stdout

        ports = re.findall(r":(\d+)\s+10\.96\.0\.1:443", in_network("ss", "-tn", "state", "established"))
        assert len(ports) >= 2, "one watch for blocks, and one for pods"
        for port in ports:
            in_network("iptables", "-A", "INPUT", "-p", "tcp", "--dport", port, "-j", "DROP")
        try:
            yield
        finally:
            in_network("iptables", "-F", "INPUT")


def _container(pod):
    return pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
