"""A password in a URL reaches whoever needs it, and no file of the home."""

import hashlib
import subprocess

from tests.cli.project import delivered
from tests.services.web import guarded_server

PASSWORD = "hunter2-of-the-archive"
STEPS = """
import hashlib, os, subprocess
from urllib.parse import urlsplit

def use(ctx, url):
    search = ["grep", "-rlaF", urlsplit(url).password, os.environ["HERE"] + "/.skerry"]
    assert not subprocess.run(search, capture_output=True).stdout
    return hashlib.sha256(url.encode()).hexdigest()
"""
SPEC = """
parameters: {pw: none, host: none}
stages:
  - name: fetch
    command: [sh, -ec, 'test -e "$HERE/go"; cp in/a/* out/x']
    inputs: {a: {url: "http://ann:${{ parameters.pw }}@${{ parameters.host }}/sky"}}
    outputs: {x: {product: true}}
"""
USE = """\
  - {name: %s, python: "steps:use", with: {url: "ftp://ann:${{ parameters.pw }}@archive/a"}, %s}
"""
KINDS = {
    "single": "",
    "pooled": "forEach: range(2), pool: 1",
    "mpi": "engine: {kind: mpi, ranks: 2}",
    "dask": "engine: {kind: dask, workers: 1}",
}


def files_with(project, text):
    return subprocess.run(["grep", "-rlaF", text, project / ".skerry"], capture_output=True, text=True).stdout


def test_every_kind_of_engine_gets_the_password_and_no_file_holds_it(project):
    project.write("steps.py", STEPS)
    project.write("go")
    with guarded_server("ann", PASSWORD, b"stars") as host:
        spec = SPEC + "".join(USE % each for each in KINDS.items())
        status = project.run(spec, "-p", f"pw={PASSWORD}", "-p", f"host={host}")
    assert delivered(status, "fetch.x", "sky") == "stars"
    digest = hashlib.sha256(f"ftp://ann:{PASSWORD}@archive/a".encode()).hexdigest()
    assert {status["stages"][name]["result"] for name in ("single", "mpi", "dask")} == {digest}
    assert not files_with(project, PASSWORD)
    assert (project / ".skerry/encryption.key").stat().st_mode & 0o777 == 0o600


def test_a_rerun_has_the_password_and_says_so_if_the_key_is_lost(project):
    with guarded_server("ann", PASSWORD, b"stars") as host:
        project.run(SPEC, "-p", f"pw={PASSWORD}", "-p", f"host={host}", code=1)
        project.write("go")
        key = (project / ".skerry/encryption.key").rename(project / "key")
        assert "give the password again" in project.rerun(code=1)["message"]
        key.rename(project / ".skerry/encryption.key")
        assert delivered(project.rerun(), "fetch.x", "sky") == "stars"
    assert not files_with(project, PASSWORD)


def test_a_password_that_an_expression_puts_into_a_url_is_in_no_event_and_no_product(project):
    spec = """
    parameters: {joined: hunter2-a, words: [hunter2-b]}
    stages:
      - name: each
        forEach: parameters.words
        command: [sh, -c, 'echo $A $B | wc -c > out/x/n']
        env: {A: "${{ 'ftp://u:' + parameters.joined + '@archive' }}", B: "ftp://u:${{ item }}@archive"}
        outputs: {x: {product: true}}
    """
    assert delivered(project.run(spec), "each.x", "0/n").strip() == "52"
    assert not files_with(project, "hunter2")


def test_text_that_looks_encrypted_stays_text(project):
    project.write("steps.py", "def echo(ctx, text, password): return [text, password]")
    spec = """
    parameters: {text: "~encrypted-AAAA~"}
    stages:
      - {name: a, python: "steps:echo", with: {text: "${{ parameters.text }}", password: "~encrypted-BBBB~"}}
      - {name: b, command: [test, "${{ stages.a.result[0] }}", "=", "~encrypted-AAAA~"]}
    """
    stages = project.run(spec)["stages"]
    assert stages["a"]["result"] == ["~encrypted-AAAA~", "~encrypted-BBBB~"]
    assert stages["b"]["phase"] == "Succeeded"
