"""What the chart's roles allow, tried with a ServiceAccount that has nothing else, and the API's encryption."""

import json
import os
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException

import pytest

from skerry import Client
from skerry_client import Refused
from skerry_console.web.server import serve
from tests.cluster.faults.sabotage import Saboteur
from tests.cluster.harness import BUSYBOX, ON_SHARED_STORAGE, SKERRY, Release, block, python, run, shell, until
from tests.cluster.test_monitoring import ask_operator, fetch
from tests.web.site import Site

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

NEEDS_USER = "you need the role skerry-user in the namespace"
MAKE = shell(
    "make", "echo making; cp in/x/data out/y/", inputs={"x": {"url": "data"}}, outputs={"y": {"product": True}}
)


class Account(Release):
    """The release, as seen by a new ServiceAccount with one role."""

    def __init__(self, release, folder, name, role=None):
        super().__init__(release.namespace)
        release.kubectl("create", "serviceaccount", name)
        if role:
            release.kubectl("create", "rolebinding", name, role, f"--serviceaccount={self.namespace}:{name}")
        config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "-o", "json").stdout)
        config["users"][0]["user"] = {"token": release.kubectl("create", "token", name).stdout.strip()}
        self.config = folder / name
        self.config.write_text(json.dumps(config))
        self.env = os.environ | {"KUBECONFIG": str(self.config), "SKERRY_HOME": str(folder / "home")}

    def kubectl(self, *arguments, **options):
        return super().kubectl(*arguments, env=self.env, **options)

    def skerry(self, *arguments, **options):
        return super().skerry(*arguments, env=self.env, **options)

    @contextmanager
    def client(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", str(self.config))
            with Client(namespace=self.namespace) as client:
                yield client

    def can(self, *what):
        return self.kubectl("auth", "can-i", *what, check=False).stdout.strip() == "yes"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("access")


@pytest.fixture(scope="module")
def release(lab):
    with Release.installed(*ON_SHARED_STORAGE, "operator.replicas=2") as release:
        yield release


@pytest.fixture(scope="module")
def viewer(release, folder):
    return Account(release, folder, "viewer", "--role=skerry-viewer")


@pytest.fixture(scope="module")
def user(release, folder):
    """It has run the block `done`, filled the queue `news`, and started the block `live`."""
    user = Account(release, folder, "user", "--role=skerry-user")
    dask = python("work", "report_and_wait", engine={"kind": "dask", "dashboard": True})
    user.apply(block("live", dask, type="realtime"))
    (folder / "data").write_text("42")
    (folder / "done.yaml").write_text(json.dumps(block("done", MAKE)))
    user.skerry("run", folder / "done.yaml")
    user.skerry("queue", "put", "news", input='"first"\n')
    until(lambda: user.stage("live", "work").get("progress"), 240, what=lambda: user.status("live"))
    return user


@pytest.fixture(params=["viewer", "user"])
def anyone(request, viewer, user):
    return {"viewer": viewer, "user": user}[request.param]


def together(function, cases):
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(function, cases))


def test_either_role_is_enough_for_every_reading_command(anyone, tmp_path):
    expected = {
        ("list",): "done",
        ("status", "done", "--watch", "--json"): "Succeeded",
        ("status", "done", "make"): "make",
        ("graph", "done"): "make",
        ("logs", "done"): "making",
        ("events", "done"): "Launched",
        ("products", "done", "--verify"): "make.y",
        ("download", "done", "-o", tmp_path): "make.y",
        ("queue", "tail", "news", "--from-start", "--count", 1): "first",
        ("doctor",): "Kafka",
    }
    for command, done in zip(expected, together(lambda command: anyone.skerry(*command), expected), strict=True):
        assert expected[command] in done.stdout, command
    assert (tmp_path / "make.y/data").read_text() == "42"

    with anyone.client() as client, serve(client, tmp_path, cluster=anyone.namespace) as console:
        site = Site(client, console, tmp_path)
        (product,) = site.json("GET", "/api/products?block=done")["products"]
        pages = ["buffer", "blocks", f"products/done/{product['delivery']}/make.y"]
        pages += [f"blocks/done{part}" for part in ("", "/instances", "/timeline", "/log?instance=make")]
        assert all(site.json("GET", f"/api/{page}") for page in pages)


def test_a_viewer_can_change_nothing_and_is_told_which_role_could(release, viewer, user, folder):
    def state():
        blocks = [(each["metadata"]["uid"], each["spec"]) for each in release.get("pb")["items"]]
        files = release.inside("find", "/buffer/imports", "/buffer/products", "-printf", "%p %T@\n")
        return blocks, files, release.stored("/skerry/catalogue/")

    before = state()
    commands = [
        ("run", folder / "done.yaml"),
        ("rerun", "done"),
        *((verb, "live") for verb in ("cancel", "finish", "delete")),
        ("upload", folder / "data", "more"),
        ("products", "--rebuild"),
        ("queue", "put", "news"),
        ("queue", "delete", "news"),
        ("queue", "tail", "unmade"),
    ]
    for done in together(lambda command: viewer.skerry(*command, input='"second"\n', check=False), commands):
        assert done.returncode == 1 and NEEDS_USER in " ".join(done.stderr.split()), done
    with viewer.client() as client:
        with pytest.raises(Refused, match=NEEDS_USER):
            client.dashboard("live", "work")
        messages = client.tail("news", from_start=True)
        assert next(messages).value == "first"
        user.skerry("queue", "put", "news", input='"third"\n')
        assert next(messages).value == "third"
        messages.close()
    assert state() == before


def test_no_route_leads_to_the_credentials_of_etcd_or_kafka(release, anyone):
    def forbidden(command):
        return "forbidden" in anyone.kubectl(*command, check=False).stderr.lower()

    names = [each["metadata"]["name"] for each in release.get("secrets")["items"]]
    assert {"skerry-etcd-root", "skerry-kafka", "skerry-api-server", "sh.helm.release.v1.skerry.v1"} <= set(names)
    readable = {name for name in names if not forbidden(("get", "secret", name))}
    assert readable == {"skerry-api-viewer"} | ({"skerry-api"} if anyone.config.name == "user" else set())

    operator, core = release.operators()[0]["metadata"]["name"], f"/api/v1/namespaces/{release.namespace}"
    commands = [
        ("get", "secrets"),
        ("exec", operator, "--", "true"),
        ("logs", "skerry-kafka-0"),
        ("debug", operator, f"--image={BUSYBOX}", "--profile=restricted"),
        ("create", "token", "skerry-operator"),
        ("get", "--raw", f"{core}/services/https:skerry-etcd:client/proxy/version"),
        ("get", "--raw", f"{core}/services/https:skerry-api:reports/proxy/"),
        ("get", "--raw", f"{core}/pods/skerry-etcd-0:2381/proxy/metrics"),
    ]
    assert [command for command, no in zip(commands, together(forbidden, commands), strict=True) if not no] == []
    assert not any(anyone.can("create", kind) for kind in ("pods", "jobs", "secrets", "rolebindings"))

    with anyone.client() as client:
        api = client._backend.reader
        for path in ("/etc/skerry/etcd/tls.key", "imports/../../etc/skerry/etcd/tls.key", "/proc/self/environ"):
            with pytest.raises(Refused):
                api.read_file(path, 0, 100)
            with pytest.raises(Refused):
                api.measure("imports", [f"../..{path}"])
        shown = repr([client.examine(), client.blocks(), list(client.events("live"))])
    shown += anyone.kubectl("get", "pods,pb,events,pvc", "-o", "json", check=False).stdout
    passwords = [value for key, value in release.secret("skerry-kafka").items() if "PASSWORD" in key]
    assert passwords and not any(each in shown for each in (*passwords, "PRIVATE KEY"))


def test_a_users_block_gets_none_of_the_releases_secrets(release, user):
    names = [each["metadata"]["name"] for each in release.get("secrets")["items"]]
    blocks = [block(f"mounts-{n}", shell("a", "true", pod={"secrets": [name]})) for n, name in enumerate(names)]
    redirected = block("redirected", MAKE)
    redirected["metadata"]["annotations"] = {"skerry.dev/paths": '{"data": "../../etc/skerry/etcd"}'}
    user.apply(*blocks, redirected)
    for each in blocks:
        assert "holds Skerry's own" in user.finish(each["metadata"]["name"], "Failed")["message"]
    assert "imports" in user.finish("redirected", "Failed")["message"]


def test_a_forwarded_port_is_no_way_into_etcd(release, user):
    command = ["kubectl", "-n", user.namespace, "port-forward", "--address=127.0.0.1", "skerry-etcd-0", ":2379"]
    with subprocess.Popen(command, env=user.env, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = forward.stdout.readline().split()[2]
            with pytest.raises(OSError, match=r"(?i)certificate.required|EOF|reset|closed"):
                fetch(f"https://{address}/version", release.secret("skerry-etcd-reader")["ca.crt"])
        finally:
            forward.kill()


def test_the_built_in_roles_see_blocks_and_no_role_is_told_which_to_ask_for(release, user, folder):
    for role in ("view", "edit", "admin"):
        account = Account(release, folder, role, f"--clusterrole={role}")
        assert account.status("done")["phase"] == "Succeeded"
        assert account.can("delete", "processingblocks") == (role != "view")
    stranger = Account(release, folder, "stranger")
    done = run(SKERRY, "list", "-n", release.namespace, env=stranger.env, check=False)
    assert done.returncode == 1 and "you need the role skerry-viewer" in done.stderr


def test_every_replica_speaks_only_tls_and_a_standby_passes_reports_on(release, user, lab):
    leader = Saboteur(release, lab).leader()
    (standby,) = (pod for pod in release.operators() if pod["metadata"]["name"] != leader["metadata"]["name"])
    for pod in (leader, standby):
        host = pod["status"]["podIP"]
        metrics = ask_operator(release, pod, "GET", "/metrics", release.secret("skerry-api-metrics")["token"])
        assert f"skerry_leader {float(pod is leader)}" in metrics.data.decode()
        with pytest.raises(ConnectionRefusedError):
            HTTPConnection(host, 8080, timeout=30).connect()
        for port in (8443, 8444):
            with pytest.raises((OSError, HTTPException)):
                fetch(f"http://{host}:{port}/healthz")
            with pytest.raises(OSError) as refusal:
                fetch(f"https://{host}:{port}/healthz", release.secret("skerry-etcd-reader")["ca.crt"])
            assert isinstance(refusal.value.reason, ssl.SSLCertVerificationError)

    (main,) = (pod for pod in release.pods("live") if pod["metadata"]["labels"]["skerry.dev/member"] == "main")
    env = {each["name"]: each.get("value") for each in main["spec"]["containers"][0]["env"]}
    origin, _, engine = env["SKERRY_REPORT_URL"].partition("/reports/")
    assert origin.startswith("https://")
    for token, status in ((env["SKERRY_REPORT_TOKEN"], 204), ("another", 401)):
        assert ask_operator(release, standby, "POST", f"/reports/{engine}", token, 8444, b"{}").status == status


def test_a_user_can_use_every_other_command(user, folder):
    with user.client() as client:
        assert "Dask" in fetch(client.dashboard("live", "work"))
    user.apply(block("idle", shell("a", "sleep 600")))
    commands = [
        ("validate", folder / "done.yaml"),
        ("upload", folder / "data", "more"),
        ("products", "--rebuild"),
        ("queue", "delete", "news"),
        ("cancel", "idle"),
        ("finish", "live"),
        ("rerun", "done", "--from", "make"),
    ]
    together(lambda command: user.skerry(*command), commands)
    assert user.status("done")["run"] == 2 and user.status("idle")["phase"] == "Cancelled"
    user.skerry("delete", "done")
    assert "done" not in [each["metadata"]["name"] for each in user.get("pb")["items"]]
