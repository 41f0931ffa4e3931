"""The HTTP API returns what the Inspector does, and needs a token."""

import hashlib
import json

import pytest
import urllib3

from skerry import Client
from skerry_client import NotFound
from skerry_client.backend import Unreachable
from skerry_config_db import Unavailable
from skerry_model.api import LogQuery, ProductQuery
from skerry_operator.api.app import build_app
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.core.names import RunNames
from tests.api.serving import TOKEN, VIEWER_TOKEN, reader_at, serving
from tests.cli.project import manifest

SPEC = """
    stages:
    - {name: Shard, forEach: range(2), command: [sh, -c, 'echo shard $SKERRY_INDEX']}
    - {name: make, command: [sh, -c, 'printf 0123456789 > out/digits/text'], outputs: {digits: {product: true}}}
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    (folder / "block.yaml").write_text(manifest(SPEC))
    with Client(folder) as client:
        client.run(folder / "block.yaml")
    (folder / "buffer/imports/link").symlink_to(folder)
    return folder


@pytest.fixture(scope="module")
def url(home):
    with serving(home) as url:
        yield url


def get(url, route, headers=None, **query):
    return urllib3.request(
        "GET", f"{url}/v1/{route}", fields=query, headers={"X-Skerry-Token": TOKEN, **(headers or {})}
    )


def test_every_route_needs_the_token(url):
    routes = build_app(None, TOKEN).router.routes()
    requests = [(route.method, route.resource.canonical.format(block="demo", id="0")) for route in routes]
    assert len(requests) > 10
    for method, path in [*requests, ("GET", "/v1/absent")]:
        for headers in ({}, {"X-Skerry-Token": ""}, {"X-Skerry-Token": "é"}):
            assert urllib3.request(method, url + path, headers=headers).status == 401
    assert urllib3.request("GET", f"{url}/healthz").status == 200


def test_a_viewers_token_opens_only_the_routes_that_read(url):
    def is_refused(route):
        path = route.resource.canonical.format(block="demo", id="0")
        return urllib3.request(route.method, url + path, headers={"X-Skerry-Token": VIEWER_TOKEN}).status in (401, 403)

    routes = [route for route in build_app(None, TOKEN).router.routes() if route.resource.canonical != "/v1/health"]
    assert not any(is_refused(route) for route in routes if route.method == "GET")
    assert {
        route.resource.canonical for route in routes if route.method in ("PUT", "POST") and not is_refused(route)
    } == {
        "/v1/products/checksums",
        "/v1/topic/spans",
        "/v1/topic/poll",
    }


def test_it_returns_the_same_as_a_laptop(home, url):
    remote = reader_at(url)
    with Client(home) as local:
        assert remote.blocks() == local.blocks() == [remote.status("demo")]
        assert remote.instances("demo", None) == local.instances("demo")
        assert remote.events("demo", 0) == list(local.events("demo"))
        assert remote.products(ProductQuery(block="demo")) == local.products()
    hidden = {each.id: each.hidden for each in remote.instances("demo", None)}
    assert hidden == {"Shard.0": False, "Shard.1": False, "make": False, "deliver~make.digits": True}
    (log,) = remote.logs("demo", LogQuery(stage="Shard", index=1)).complete
    assert remote.read_log(log, 2) == b"ard 1\n"
    assert get(url, "blocks/demo/submission").json()["spec"]["stages"][1]["name"] == "make"
    with pytest.raises(NotFound, match="did you mean 'demo'"):
        remote.status("dem")


def test_a_log_goes_on_in_its_pod_from_where_its_file_ends(home):
    async def live_log(engine, member, path, offset):
        return f"{engine} {member} from {offset}".encode()

    with serving(home, live_log) as url:
        remote = reader_at(url)
        (log,) = remote.logs("demo", LogQuery(stage="Shard.0")).complete
        first, second = (RunNames("demo", log.uid, 1).engine("Shard.0", attempt, None) for attempt in (1, 2))
        assert remote.read_log(log, 2) == f"ard 0\n{first} main from 8".encode()
        assert remote.read_log(log.model_copy(update={"attempt": 2}), 1) == f"{second} main from 1".encode()


@pytest.mark.parametrize(
    ("span", "status", "content"),
    [(None, 200, b"0123456789"), ("2-4", 206, b"234"), ("7-", 206, b"789"), ("-2", 206, b"89"), ("8-99", 206, b"89")],
)
def test_ranges(url, span, status, content):
    path = get(url, "products").json()[0]["location"] + "/text"
    response = get(url, "file", {"Range": f"bytes={span}"} if span else None, path=path)
    assert (response.status, response.data) == (status, content)
    assert get(url, "file", {"Range": "bytes=10-"}, path=path).status == 416


@pytest.mark.parametrize(
    "path", ["format", "blocks", "imports/../format", "imports/link/block.yaml", "imports/link", "imports/\0", ""]
)
def test_only_imports_and_products_can_be_read(home, url, path):
    for route in ("file", "listing"):
        assert get(url, route, path=path).status == 409
    assert get(url, "file", path=str(home / "block.yaml")).status == 409


def test_an_outage_behind_the_operator_keeps_its_message(url, monkeypatch):
    async def down(_):
        raise Unavailable("etcd is away")

    monkeypatch.setattr(Inspector, "blocks", down)
    with pytest.raises(Unreachable, match=r"\(etcd is away\)"):
        reader_at(url).blocks()


def test_a_bad_request_is_explained(url):
    assert get(url, "blocks/demo/events", start="-1").json() == {"error": "start must be a whole number"}
    assert get(url, "blocks/demo/logs", index="x").status == 400
    assert get(url, "log", block="demo", uid="u", run=1, instance="../x", attempt=1, member="main").status == 400
    assert get(url, "log", block="demo").json()["error"].startswith("uid: Field required; run: ")


@pytest.mark.parametrize(
    ("route", "body", "status", "error"),
    [
        ("products/findings", b"{", 400, ": Invalid JSON"),
        ("products/findings", b" " * 2**21, 413, "Maximum request body size"),
        ("uploads", b" " * 2**21 + b"{}", 400, "destination: Field required"),
    ],
    ids=["malformed", "past the default limit", "within the route's own limit"],
)
def test_a_bad_body_is_explained(url, route, body, status, error):
    response = urllib3.request("POST", f"{url}/v1/{route}", body=body, headers={"X-Skerry-Token": TOKEN})
    assert response.status == status
    assert response.json()["error"].startswith(error)


@pytest.mark.parametrize(
    ("destination", "path"),
    [("../out", "out"), ("/out", "out"), ("out", "../out"), ("out", "other"), ("link/out", "out"), ("", "")],
)
def test_no_upload_leaves_the_imports(home, url, destination, path):
    file = {"path": path, "size": 0, "sha256": hashlib.sha256().hexdigest(), "mtimeNs": 0}
    body = json.dumps({"destination": destination, "files": [file]})
    response = urllib3.request("POST", f"{url}/v1/uploads", body=body, headers={"X-Skerry-Token": TOKEN})
    assert response.status in (400, 409)
    assert not (home / "buffer/uploads").exists()
