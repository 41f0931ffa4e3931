"""Ordinary blocks that ask for more than their own island, and what keeps them from it."""

import io
import json
import socket
import ssl
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.harness import LAB_BRIDGE, OPERATOR, block, python, shell, until

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"


@pytest.fixture
def site(lab, tmp_path):
    """The address at which pods can fetch what is in the test's folder."""
    with ThreadingHTTPServer((LAB_BRIDGE, 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"{LAB_BRIDGE}:{server.server_port}"
        server.shutdown()


def assert_each_fails(release, name, cases):
    """Each case is what the message must say, and then the stages of a block."""
    release.apply(*(block(f"{name}-{number}", *stages) for number, (_, *stages) in enumerate(cases)))
    for number, (why, *_) in enumerate(cases):
        assert why in release.finish(f"{name}-{number}", "Failed")["message"]


def reading(url):
    return shell("a", "true", inputs={"x": {"url": url}})


def test_secrets_come_as_variables_or_files_but_never_our_own(shared):
    shared.kubectl("create", "secret", "generic", "archive", "--from-literal=PASSWORD=hunter2")
    pod = {"secrets": ["archive", {"name": "archive", "path": "/keys"}]}
    shared.run(block("secrets", shell("a", 'test "$PASSWORD $(cat /keys/PASSWORD)" = "hunter2 hunter2"', pod=pod)))

    own = ["skerry-api", "skerry-etcd-root", "skerry-kafka", "skerry-kafka-0123456789", "sh.helm.release.v1.skerry.v1"]
    cases = [(f"the Secret {name} holds Skerry's own", shell("a", "true", pod={"secrets": [name]})) for name in own]
    staged = reading("local:///keys") | {"pod": {"secrets": [{"name": "skerry-api", "path": "/keys"}]}}
    assert_each_fails(shared, "own-secret", [*cases, ("the Secret skerry-api holds Skerry's own", staged)])


def test_pod_takes_no_account_volume_or_privilege(shared):
    asked = {
        "serviceAccountName": "skerry-operator",
        "volumes": [{"name": "all", "persistentVolumeClaim": {"claimName": "skerry-buffer"}}],
        "securityContext": {"runAsUser": 0},
        "labels": {"app.kubernetes.io/component": "operator"},
    }
    assert_each_fails(shared, "pod", [(key, shell("a", "true", pod={key: value})) for key, value in asked.items()])


def test_no_url_leads_to_another_island_or_the_operators_files(shared):
    paths = ["../format", "/buffer/imports/../blocks", "/buffer/blocks", "file:///etc/skerry/etcd/tls.key", TOKEN]
    # These are opened by an engine, whose pod has no such file.
    urls = [f"local://{TOKEN}", "simplecache::file:///buffer/format"]
    cases = [("imports", reading(path)) for path in paths] + [("FileNotFoundError", reading(url)) for url in urls]
    assert_each_fails(shared, "url", cases)


def test_no_name_or_select_climbs_out_of_its_folder(shared):
    make = shell("make", "mkdir out/x/real; ln -s real out/x/link; echo '\"../..\"' > result.json", outputs={"x": {}})

    def selecting(what):
        return shell("a", "true", inputs={"x": {"from": "make.x", "select": what}})

    assert_each_fails(
        shared,
        "select",
        [
            ("one subfolder", make, selecting("..")),
            ("one subfolder", make, selecting("${{ stages.make.result }}")),
            ("is a file or a link", make, selecting("link")),
            ("../../x", shell("a", "true", outputs={"../../x": {}})),
            ("../../x", shell("a", "true", inputs={"../../x": {"url": "functions.py"}})),
            ("must lie under", shell("a", "true") | {"command": ["ls", {"glob": "in/../../*"}]}),
        ],
    )
    manifest = json.dumps(block("name", shell("../a", "true")))
    if not shared.kubectl("apply", "-f", "-", input=manifest, check=False).returncode:
        assert shared.finish("name", "Failed")["reason"] == "Invalid"


def test_no_link_that_a_stage_leaves_is_followed(shared):
    def leaving(script):
        return shell("a", script, outputs={"x": {"product": True}})

    assert_each_fails(
        shared,
        "link",
        [
            ("out/x is no longer a folder", leaving("rmdir out/x; ln -s ../../.. out/x")),
            ("out is no longer a folder", leaving("rm -r out; ln -s .. out")),
            ("holds the link up", leaving("ln -s ../../.. out/x/up")),
            ("holds the link token", leaving(f"ln -s {TOKEN} out/x/token")),
            ("must be a regular file", shell("a", f"ln -s {TOKEN} result.json")),
        ],
    )


def test_an_archive_writes_nothing_outside_its_output_and_brings_no_link(shared, site, tmp_path):
    with zipfile.ZipFile(tmp_path / "climbs.zip", "w") as archive:
        archive.writestr("../../../planted", "")
    with tarfile.open(tmp_path / "links.tar", "w") as archive:
        link = tarfile.TarInfo("token")
        link.type, link.linkname = tarfile.SYMTYPE, TOKEN
        archive.addfile(link, io.BytesIO())
    assert_each_fails(
        shared,
        "archive",
        [
            ("not a name within its folder", reading(f"zip://::simplecache::http://{site}/climbs.zip")),
            (f"{TOKEN}', which is not in the data", reading(f"tar://::simplecache::http://{site}/links.tar")),
        ],
    )
    assert not shared.inside("find", "/buffer/blocks", "-name", "planted")


def test_no_secret_reaches_a_status_an_event_a_log_or_the_catalogue(shared, site, tmp_path):
    (tmp_path / "data").write_text("1")
    shared.kubectl("create", "secret", "generic", "telescope", "--from-literal=KEY=opensesame-1")
    fields = {"pod": {"secrets": ["telescope"]}, "outputs": {"x": {"product": True}}}
    for name, file in (("discreet", "data"), ("discreet-failure", "missing")):
        url = f"http://me:opensesame-2@{site}/{file}?signature=opensesame-3"
        shared.apply(block(name, shell("a", "cp in/x/data out/x", inputs={"x": {"url": url}}, **fields)))
    statuses = [shared.finish("discreet"), shared.finish("discreet-failure", "Failed")]

    shown = {
        "statuses": json.dumps(statuses),
        "Kubernetes' events": shared.kubectl("get", "events", "-o", "json").stdout,
        "the operator's log": shared.kubectl("logs", "-l", OPERATOR, "-c", "operator", "--tail=-1").stdout,
        "the catalogue": json.dumps(shared.stored("/skerry/catalogue/discreet/")),
        "events": json.dumps(shared.events("discreet") + shared.events("discreet-failure")),
        "logs": shared.skerry("logs", "discreet-failure").stdout,
    }
    assert all(site in shown[where] for where in ("statuses", "the catalogue", "events"))
    token = shared.inside("printenv", "SKERRY_API_TOKEN").strip()
    assert [where for where, text in shown.items() if "opensesame" in text or token in text] == []
    assert "opensesame-1" not in json.dumps(shared.stored())


def test_etcd_admits_no_client_without_a_certificate_and_no_user_as_a_member(shared, tmp_path):
    for file in ("tls.crt", "tls.key"):
        template = f'go-template={{{{index .data "{file}" | base64decode}}}}'
        (tmp_path / file).write_text(shared.kubectl("get", "secret", "skerry-etcd-reader", "-o", template).stdout)
    host = shared.get("pod", "skerry-etcd-0")["status"]["podIP"]

    def is_answered(port, *, as_reader):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if as_reader:
            context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
        try:
            with context.wrap_socket(socket.create_connection((host, port), timeout=30)) as connection:
                connection.sendall(b"GET /version HTTP/1.0\r\n\r\n")
                return b" 200 " in connection.recv(100)
        except (ssl.SSLError, ConnectionError):
            return False

    answered = {
        (port, reader): is_answered(port, as_reader=reader) for port in (2379, 2380) for reader in (False, True)
    }
    assert [case for case in answered if answered[case]] == [(2379, True)]


def test_a_gang_is_open_to_its_members_and_on_its_declared_ports_and_asks_for_credentials(shared):
    def policies():
        found = shared.get("networkpolicies")["items"]
        return [
            each["spec"] for each in found if each["metadata"].get("ownerReferences", [{}])[0].get("name") == "gang"
        ]

    def selected(selector):
        return [pod for pod in pods if selector["matchLabels"].items() <= pod["metadata"]["labels"].items()]

    engine = {"kind": "dask", "workers": 1, "cache": {}}
    ports = {"data": {"port": 9000, "protocol": "UDP"}}
    stages = python("knock", "knock_with_no_credential", engine=engine, ports=ports), shell("alone", "sleep 600")
    shared.apply(block("gang", *stages))
    shared.running("gang", "alone")
    until(lambda: shared.stage("gang", "knock").get("progress"), what=lambda: shared.status("gang"))
    pods, gang = shared.pods("gang"), shared.pods("gang", "knock")
    (main,) = (pod for pod in gang if pod["metadata"]["labels"]["skerry.dev/member"] == "main")

    assert selected(shared.get("networkpolicy", "skerry-engines")["spec"]["podSelector"]) == pods
    inner, outer = sorted(policies(), key=lambda policy: "ports" in policy["ingress"][0])
    assert inner["ingress"] == [{"from": [{"podSelector": inner["podSelector"]}]}]
    assert names(selected(inner["podSelector"])) == names(gang) and len(gang) == 3
    assert outer["ingress"] == [{"ports": [{"port": 9000, "protocol": "UDP"}]}]
    assert names(selected(outer["podSelector"])) == names([main])

    shared.kubectl("exec", main["metadata"]["name"], "--", "touch", "scratch/go")
    assert until(lambda: shared.stage("gang", "knock").get("result")) == {"cache": "refused", "dask": "refused"}
    until(lambda: not policies(), what=policies)
    shared.kubectl("delete", "pb", "gang", "--wait=false")


def names(pods):
    return [pod["metadata"]["name"] for pod in pods]
