"""A release of the chart in a namespace of its own, driven as users drive it: by kubectl, helm and skerry."""

import base64
import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.waiting import wait_until

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SKERRY = Path(sys.executable).with_name("skerry")
BUSYBOX = "localhost/busybox:lab" if os.environ.get("SKERRY_TEST_LAB") else "busybox:1.37"
LAB_BRIDGE = "10.99.0.1"  # where pods of the lab reach a server that a test runs
ENGINES = "app.kubernetes.io/component=engine"
OPERATOR = "app.kubernetes.io/component=operator"
# A buffer that both of the lab's nodes reach, and Skerry's own pods on node 1, so that node 2 can be broken.
ON_SHARED_STORAGE = (
    "buffer.storageClass=shared",
    "buffer.accessMode=ReadWriteMany",
    r"nodeSelector.kubernetes\.io/hostname=node-1",
)
# Three pytest workers hold up to seven releases, whose default requests would not fit node 1.
_SMALL_REQUESTS = (
    ("operator.resources.requests.cpu=75m", "etcd.resources.requests.cpu=25m", "kafka.resources.requests.cpu=75m")
    if "PYTEST_XDIST_WORKER" in os.environ
    else ()
)

_LIST_KEYS = """
import asyncio, json, os, sys
from skerry_config_db.etcd import EtcdStore
async def main():
    entries = await EtcdStore.from_environment(os.environ).list(sys.argv[1])
    print(json.dumps({entry.key: json.loads(entry.value) for entry in entries}))
asyncio.run(main())
"""
_LIST_TOPICS = "import json, os, skerry_queues; print(json.dumps(skerry_queues.connect(os.environ).topics('skerry-')))"


def run(*command, input=None, check=True, timeout=600, **options):
    done = subprocess.run(
        list(map(str, command)), input=input, text=True, capture_output=True, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done


def until(condition, seconds=120, what=None):
    return wait_until(condition, seconds, what, pause=0.2)  # each look is a call to the cluster


def block(name, *stages, **spec):
    metadata = {"name": name}
    return {
        "apiVersion": "skerry.dev/v1alpha1",
        "kind": "ProcessingBlock",
        "metadata": metadata,
        "spec": {"stages": list(stages), **spec},
    }


def shell(name, script, **fields):
    """A stage in an image that holds nothing of Skerry."""
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-ec", script], **fields}


def python(name, function, **fields):
    """A stage that calls a function of `functions.py`, which the release's imports hold."""
    inputs = {"code": {"url": "functions.py"}} | fields.pop("inputs", {})
    env = {"PYTHONPATH": "/island/in/code"} | fields.pop("env", {})
    return {"name": name, "python": f"functions:{function}", "inputs": inputs, "env": env, **fields}


class Release:
    def __init__(self, namespace):
        self.namespace = namespace

    @classmethod
    @contextmanager
    def installed(cls, *values, first=lambda release: None, **earlier):
        """`chart` and `image` install an earlier release, on which `skerry` works only once it is upgraded."""
        release = cls(f"skerry-test-{uuid.uuid4().hex[:6]}")
        run("kubectl", "create", "namespace", release.namespace)
        try:
            run("kubectl", "label", "namespace", release.namespace, "pod-security.kubernetes.io/enforce=restricted")
            first(release)
            release.helm("install", *values, **earlier)
            functions = Path(__file__).with_name("functions.py")
            if earlier:
                script = "mkdir -p /buffer/imports; cat >/buffer/imports/functions.py"
                release.inside("sh", "-ec", script, input=functions.read_text())
            else:
                release.skerry("upload", functions)
            yield release
        finally:
            release.uninstall(check=False)
            run("kubectl", "delete", "namespace", release.namespace, "--wait=false")

    def helm(self, verb, *values, check=True, chart=ROOT / "helm", image=None):
        """Installs or upgrades the packaged chart. Each value is NAME=VALUE, or the path of a file of them."""
        settings = [
            word
            for value in (f"image={image or os.environ['SKERRY_TEST_IMAGE']}", *_SMALL_REQUESTS, *values)
            for word in ("--values" if isinstance(value, Path) else "--set", value)
        ]
        with TemporaryDirectory() as folder:
            run("helm", "package", chart, "--destination", folder)
            (packed,) = Path(folder).iterdir()
            return run("helm", verb, "skerry", packed, "--namespace", self.namespace, "--wait", *settings, check=check)

    def uninstall(self, check=True):
        run("helm", "uninstall", "skerry", "--namespace", self.namespace, check=check)

    def kubectl(self, *arguments, **options):
        return run("kubectl", "--namespace", self.namespace, *arguments, **options)

    def skerry(self, *arguments, **options):
        return run(SKERRY, *arguments, "--cluster", "--namespace", self.namespace, **options)

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.get("secret", name)["data"].items()}

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json").stdout)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def status(self, name):
        return self.get("pb", name).get("status", {})

    def stage(self, name, stage):
        return self.status(name).get("stages", {}).get(stage, {})

    def finish(self, name, phase="Succeeded", timeout=240):
        """Waits for the block to end, which it must do in this phase, and gives its status."""
        self.kubectl("wait", f"pb/{name}", "--for=condition=Finished", f"--timeout={timeout}s", check=False)
        status = self.status(name)
        assert status.get("phase") == phase, json.dumps(status, indent=1)
        return status

    def run(self, manifest, phase="Succeeded", **options):
        self.apply(manifest)
        return self.finish(manifest["metadata"]["name"], phase, **options)

    def pods(self, name=None, stage=None):
        labels = [
            ENGINES,
            *([f"skerry.dev/block={name}"] if name else []),
            *([f"skerry.dev/stage={stage}"] if stage else []),
        ]
        return self.get("pods", "-l", ",".join(labels))["items"]

    def running(self, name, stage, count=1):
        """Waits until that many of the stage's pods run, and gives them."""

        def pods():
            found = [pod for pod in self.pods(name, stage) if _is_running(pod)]
            return len(found) >= count and found

        return until(pods, what=lambda: self.status(name))

    def operators(self):
        return [pod for pod in self.get("pods", "-l", OPERATOR)["items"] if _is_running(pod)]

    def inside(self, *command, **options):
        """Runs a command beside the operator, where the buffer is /buffer."""
        pod = until(self.operators)[0]["metadata"]["name"]
        return self.kubectl("exec", "-i", pod, "-c", "operator", "--", *command, **options).stdout

    def read(self, status, product, file):
        return self.inside("cat", f"{status['products'][product]}/{file}")

    def stored(self, prefix="/skerry/"):
        return json.loads(self.inside("python", "-c", _LIST_KEYS, prefix))

    def topics(self):
        return json.loads(self.inside("python", "-c", _LIST_TOPICS))

    def events(self, name):
        return [json.loads(line) for line in self.skerry("events", name, "--json").stdout.splitlines()]

    @contextmanager
    def watching_pods(self, log):
        """Gives a function that returns the last seen state of every engine pod since, by UID."""
        command = [
            "kubectl",
            "--namespace",
            self.namespace,
            "get",
            "pods",
            "-l",
            ENGINES,
            "--watch",
            "-o",
            "jsonpath={@}{'\\n'}",
        ]
        with log.open("w") as output, subprocess.Popen(command, stdout=output) as watch:
            try:
                yield lambda: {pod["metadata"]["uid"]: pod for pod in map(json.loads, log.read_text().split("\n")[:-1])}
            finally:
                watch.kill()


def _is_running(pod):
    statuses = pod["status"].get("containerStatuses", [])
    return "deletionTimestamp" not in pod["metadata"] and any("running" in each["state"] for each in statuses)
