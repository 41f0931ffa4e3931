"""Who is answered, and with what."""

import re

import pytest

from skerry_console.web.server import PAGES
from tests.cli.project import manifest

SPEC = """
stages:
  - {name: make, command: [sh, -c, 'echo hidden | tee out/it/text'], outputs: {it: {product: true}}}
"""


@pytest.fixture(scope="module")
def product(site):
    site.run("hidden", SPEC)
    (entry,) = site.client.products("hidden")
    return f"/api/products/hidden/{entry.delivery}/make.it"


@pytest.mark.parametrize(
    ("signed", "headers", "status"),
    [
        (False, {}, 401),
        (False, {"X-Skerry-Token": "wröng"}, 401),
        (True, {"Origin": "http://elsewhere.example"}, 403),
        (True, {"Origin": "http://127.0.0.1:1"}, 403),
        (True, {"Origin": "null"}, 403),
        (True, {"Host": "127.0.0.1.elsewhere.example"}, 403),
    ],
)
def test_a_stranger_changes_and_learns_nothing(site, product, signed, headers, status):
    block = "/api/blocks/hidden"
    reads = ["/api/place", "/api/buffer", "/api/blocks", "/api/products", product, f"{product}/preview", block]
    reads += [f"{block}/{part}?instance=make" for part in ("causes", "instances", "timeline", "log")]
    acts = ["/api/submit", "/api/check", *(f"{block}/{verb}" for verb in ("cancel", "finish", "rerun", "dashboard"))]
    before = site.client.blocks()
    for method, path in [("GET", path) for path in reads] + [("POST", path) for path in acts]:
        body = manifest(SPEC, "new") if method == "POST" else None
        code, answered, content = site.ask(method, path, body, (site.signed if signed else {}) | headers)
        assert (code, b"hidden" in content, answered["Access-Control-Allow-Origin"]) == (status, False, None)
    assert site.client.blocks() == before


def test_a_ticket_buys_the_token_once(site):
    ticket = {"X-Skerry-Token": site.console.access.ticket()}
    assert site.ask("GET", "/api/blocks", headers=ticket)[0] == 401
    assert [site.ask("POST", "/ticket", headers=each)[0] for each in ({}, ticket, ticket)] == [401, 200, 401]


def test_no_path_leaves_the_pages_or_the_buffer(site, product):
    assert site.json("GET", f"{product}/preview?file=0")["text"] == "hidden\n"
    for path in [
        "/pages/../server.py",
        "/pages/%2e%2e/server.py",
        f"/pages/{site.folder}/hidden.yaml",
        f"{product}/preview?file=../../../../../../../hidden.yaml",
        f"{product}/preview?file=-1",
        f"{product}/preview?file=1",
        "/api/products/hidden/..%2F../make.it/preview",
        "/api/blocks/hidden/log?instance=../../../../hidden.yaml",
        "/api/blocks/..%2F..%2Fhidden/log?instance=make",
    ]:
        assert site.ask("GET", path)[0] in (400, 403, 404), path


def test_an_invalid_block_is_refused_with_its_line(site):
    status, _, content = site.ask("POST", "/api/submit", manifest("stages: [{name: a}]"))
    assert (status, b"draft:5:" in content) == (400, True)


def test_the_pages_have_a_strict_policy_and_build_no_markup_from_text(site):
    policy = site.ask("GET", "/", headers={})[1]["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    scripts = list((PAGES / "js").glob("*.js"))
    assert scripts and not [each for each in scripts if re.search(r"(inner|outer|Adjacent)HTML", each.read_text())]


def test_a_rerun_is_of_what_failed_or_from_a_stage(site, product):
    code, _, content = site.ask("POST", "/api/blocks/hidden/rerun?failed=true&from=make", b"", site.signed)
    assert (code, b"but not both" in content, site.client.status("hidden").run) == (400, True, 1)
