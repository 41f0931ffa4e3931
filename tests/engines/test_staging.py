import shutil
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry import testing
from skerry_engines.redaction import TransferError, transfer
from skerry_engines.staging import fetch
from tests.engines.trees import OBSERVATION, read_tree, write_tree
from tests.engines.web import serving


def stage(url):
    run = testing.run(fetch, outputs=["data"], arguments={"url": url})
    return read_tree(run.outputs["data"]), run


@pytest.fixture
def site(tmp_path):
    write_tree(tmp_path / "obs.ms", OBSERVATION)
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        yield address


def scripted(pages):
    """A server that gives each request line's (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return serving(Handler)


@pytest.mark.parametrize(
    "url",
    [
        "http://{site}/obs.ms",
        "http://{site}/obs.ms/?token=1",
        "simplecache::http://{site}/obs.ms/",
        "file://{folder}/obs.ms/",
        "zip://obs.ms::file://{folder}/all.zip",
        "zip://::simplecache::http://{site}/inside.zip",
        "tar://obs.ms::file://{folder}/all.tar",
        "tar://::file://{folder}/inside.tar",
    ],
)
def test_a_folder_comes_whole_with_one_digest_wherever_it_lies(site, tmp_path, url):
    for kind in ("zip", "tar"):
        shutil.make_archive(tmp_path / "all", kind, tmp_path, "obs.ms")
        shutil.make_archive(tmp_path / "inside", kind, tmp_path / "obs.ms")
    tree, run = stage(url.format(site=site, folder=tmp_path))
    assert tree == OBSERVATION
    assert run.result == {"digest": stage(f"file://{tmp_path}/obs.ms")[1].result["digest"], "files": 3, "bytes": 25605}
    assert run.progress[-1] == (25605, 25605)


@pytest.mark.parametrize(
    "url",
    ["http://{site}/{name}?a=b/c", "simplecache::http://u:p@{site}/{name}", "file://{folder}/{name}"],
)
def test_a_file_keeps_its_name_and_globs_are_literal(site, tmp_path, url):
    write_tree(tmp_path, {"é [ab]*.fits": b"right", "é a.fits": b"wrong"})
    assert stage(url.format(site=site, folder=tmp_path, name="é [ab]*.fits"))[0] == {"é [ab]*.fits": b"right"}


def test_the_digest_sees_names_contents_and_folders(tmp_path):
    trees = [{}, {"a": b"1"}, {"b": b"1"}, {"a": b"2"}, {"a": b""}, {"a": None}]
    digests = {
        stage(f"file://{write_tree(tmp_path / str(n), tree)}")[1].result["digest"] for n, tree in enumerate(trees)
    }
    assert len(digests) == len(trees)


def test_a_signed_url_is_sent_as_written():
    with scripted({"/o/night%2Fvis.fits?sig=a%2Fb%3D%7E::1": (200, {}, b"data")}) as address:
        tree, run = stage(f"http://{address}/o/night%2Fvis.fits?sig=a%2Fb%3D%7E::1")
    assert tree == {"vis.fits": b"data"}
    assert (0, 4) in run.progress


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((200, {"Content-Length": 100}, b"short"), "not completed"),
        ((200, {"Transfer-Encoding": "chunked"}, b"5\r\nshort\r\n"), "Error"),
        ((403, {}, b"denied"), "403"),
        ((404, {}, b""), "FileNotFoundError"),
        ((302, {"Location": "/elsewhere?signature=second-secret"}, b""), "500"),
    ],
)
def test_a_bad_download_fails_and_shows_no_secret(island, page, reason):
    with scripted({"/vis?token=secret": page, "/elsewhere?signature=second-secret": (500, {}, b"")}) as address:
        arguments = {"url": f"http://user:secret%21@{address}/vis?token=secret"}
        assert island.run(python="skerry_engines.staging:fetch", outputs=["data"], arguments=arguments) == 1
    assert island.outcome.message.startswith(f"Cannot fetch http://{address}/vis: ")
    assert reason in island.outcome.message
    assert "secret" not in island.log() + island.outcome.message


@given(st.text("/?#@:%&=' !", min_size=1, max_size=4), st.sampled_from(["{}", "zip://a::{}"]))
def test_no_part_of_a_password_is_shown(punctuation, chain):
    url = chain.format(f"ftp://user:hunter{punctuation}gatherer@host/file?key=signature")
    with pytest.raises(TransferError) as caught, transfer("fetch", url):
        raise ValueError(f"bad port 'hunter' in {url}")
    assert not any(secret in str(caught.value) for secret in ("hunter", "gatherer", "signature"))


def test_an_index_page_leads_only_into_its_own_folder():
    links = ["?C=N;O=D", "/", "../", "../other", "#top", "mailto:a@b", "./a", "/obs/a", "/obs/b&amp;c"]
    page = "".join(f'<a href="{link}">x</a>' for link in links).encode()
    with scripted({"/obs/": (200, {}, page), "/obs/a": (200, {}, b"1"), "/obs/b&c": (200, {}, b"2")}) as address:
        assert stage(f"http://{address}/obs/")[0] == {"a": b"1", "b&c": b"2"}


@pytest.mark.parametrize(("link", "reason"), [("..%2Fescape", "not a name within"), ("/login", "links to nothing")])
def test_an_unusable_index_page_is_refused(link, reason):
    page = (200, {}, f'<a href="{link}">'.encode())
    with scripted({"/obs/": page}) as address, pytest.raises(TransferError, match=reason):
        stage(f"http://{address}/obs/")


@pytest.mark.parametrize("name", ["../escape", "a/../../escape", "{folder}/escape"])
def test_an_archives_names_cannot_leave_the_output(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(name.format(folder=tmp_path), "x")
    with pytest.raises(TransferError, match="not a name within"):
        stage(f"zip://::file://{tmp_path}/bad.zip")


def test_one_file_of_an_archive(tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "tar", write_tree(tmp_path / "obs.ms", OBSERVATION))
    assert stage(f"tar://table.dat::file://{archive}")[0] == {"table.dat": b"table"}
    with pytest.raises(TransferError, match="holds no 'absent'"):
        stage(f"tar://absent::file://{archive}")
