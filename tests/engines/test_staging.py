import gzip
import io
import itertools
import os
import shutil
import stat
import tarfile
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry import testing
from skerry_engines.staging import fetch
from skerry_engines.transfers.errors import TransferError, transfer
from tests.engines.trees import OBSERVATION, described, read_tree, write_tree, write_varied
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
    """A server that gives each request line's (status, headers, body), or what a function makes of the moment."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path, (404, {}, b""))
            status, headers, body = page(self.command) if callable(page) else page
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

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


def test_an_index_page_may_link_further_down_or_to_a_folder_without_its_slash():
    pages = {
        "/obs/": (200, {}, b'<a href="sub"><a href="deep/x"><a href="sub/y">'),
        "/obs/sub": (301, {"Location": "/obs/sub/"}, b""),
        "/obs/sub/": (200, {}, b'<a href="y"><a href="z">'),
    } | {f"/obs/{path}": (200, {}, b"1") for path in ("deep/x", "sub/y", "sub/z")}
    with scripted(pages) as address:
        assert stage(f"http://{address}/obs/")[0] == {"deep": None, "sub": None} | dict.fromkeys(
            ["deep/x", "sub/y", "sub/z"], b"1"
        )


@pytest.mark.parametrize("status", [202, 204, 206, 300])
def test_an_answer_that_is_not_the_whole_file_is_refused(status):
    with scripted({"/vis": (status, {}, b"")}) as address, pytest.raises(TransferError, match=f"answered {status}"):
        stage(f"http://{address}/vis")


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


def test_a_tar_archive_keeps_modes_times_and_links(tmp_path):
    source = write_varied(tmp_path / "set")
    archive = shutil.make_archive(tmp_path / "all", "gztar", source)
    assert described(stage(f"tar://::file://{archive}")[1].outputs["data"], 10**6) == described(source, 10**6)
    assert stage(f"tar://latest::file://{archive}")[0] == {"tool": b"#!/bin/sh\n", "up": b"rows"}


def test_a_zip_archive_keeps_modes_times_and_links(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, mode, content in (("tool", stat.S_IFREG | 0o750, "sh"), ("link", stat.S_IFLNK | 0o777, "tool")):
            member = zipfile.ZipInfo(name)
            member.external_attr, member.extra = mode << 16, b"UT\5\0\1" + (1_500_000_001).to_bytes(4, "little")
            archive.writestr(member, content)
    found = described(stage(f"zip://::file://{tmp_path}/all.zip")[1].outputs["data"], 10**9)
    assert (found["tool"], found["link"][2]) == (("0o100750", 1_500_000_001, b"sh"), "tool")


def tar_of(members):
    """Each is a name with a link's target, or with None for a file."""
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, target) if target else (tarfile.REGTYPE, "")
            archive.addfile(member)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (tar_of([("up", ".."), ("up/planted", None)]), "inside a link"),
        (tar_of([("up", "..")]), "not in the data"),
        (tar_of([("here", "."), ("up", "here/..")]), "not in the data"),
        (tar_of([("root", "/")]), "not in the data"),
        (tar_of([("d/" * 1500 + "file", None)]), "over 200 deep"),
        (tar_of([("a", None), ("b", None)])[:512], "cut short"),
        (tar_of([("a", None), ("b", None)]).replace(b"b\0", b"c\0", 1), "damaged"),
        (bytes(512).join([(whole := tar_of([("a", None), ("b", None), ("c", None)]))[:512], whole[1024:]]), "damaged"),
    ],
    ids=itertools.count(),
)
def test_a_tar_archive_that_leads_outside_or_is_not_whole_is_refused(tmp_path, content, reason):
    write_tree(tmp_path, {"bad.tar": content})
    with pytest.raises(TransferError, match=reason):
        stage(f"tar://::file://{tmp_path}/bad.tar")


def test_a_web_servers_times_are_kept(site, tmp_path):
    os.utime(tmp_path / "obs.ms/table.dat", (0, 1_500_000_000))
    for url in (f"http://{site}/obs.ms/", f"http://{site}/obs.ms/table.dat"):
        assert (stage(url)[1].outputs["data"] / "table.dat").stat().st_mtime == 1_500_000_000


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize(("given", "sent"), [("/o%2Fb?sig=a%2Fb%3D%7e%41|:", None), ("/a b", "/a%20b")])
def test_a_redirect_is_followed_byte_for_byte(chain, given, sent):
    with scripted({"/vis": (302, {"Location": given}, b""), sent or given: (200, {}, b"data")}) as address:
        assert stage(f"{chain}http://{address}/vis")[0] == {"vis": b"data"}


PACKED = gzip.compress(b"rows" * 100)


@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.parametrize(
    ("name", "stored"), [("a.fits.gz", PACKED), ("a.tgz", PACKED), ("a.fits", b"rows" * 100)], ids=itertools.count()
)
def test_only_a_file_with_a_plain_name_is_unpacked(chain, name, stored):
    index = (200, {"Content-Encoding": "gzip"}, gzip.compress(f'<a href="{name}">'.encode()))
    with scripted({"/": index, f"/{name}": (200, {"Content-Encoding": "gzip"}, PACKED)}) as address:
        assert stage(f"{chain}http://{address}/{name}?")[0] == stage(f"{chain}http://{address}/")[0] == {name: stored}


@pytest.mark.parametrize(("encoding", "reason"), [("gzip", "ended before"), ("br", "compressed it with br")])
def test_a_file_that_cannot_be_unpacked_is_refused(encoding, reason):
    page = (200, {"Content-Encoding": encoding}, PACKED[:-10])
    with scripted({"/a": page}) as address, pytest.raises(TransferError, match=reason):
        stage(f"http://{address}/a")


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("skerry_buffer.sources._PAUSES", (0, 0))


def changing(page, times):
    """A page that is replaced by its next version while each of its first downloads is under way."""
    version = 0

    def answer(method):
        nonlocal version
        now = page(version)
        version += method == "GET" and version < times
        return now

    return answer


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a", content)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("chain", "page", "last"),
    [
        ("", lambda n: (200, {"ETag": f'"{n}"'}, b"%d" % n), b"1"),
        ("", lambda n: (200, {"Last-Modified": f"Fri, 01 Jan 2021 00:00:0{n} GMT"}, b"%d" % n), b"1"),
        ("", lambda n: (200, {}, b"x" * (n + 1)), b"xx"),
        ("zip://a::simplecache::", lambda n: (200, {"ETag": f'"{n}"'}, zipped(b"%d" % n)), b"1"),
    ],
)
def test_a_remote_file_that_changes_is_read_again_or_refused(no_pauses, chain, page, last):
    with scripted({"/once/a": changing(page, 1), "/always/a": changing(page, 9)}) as address:
        assert stage(f"{chain}http://{address}/once/a")[0] == {"a": last}
        with pytest.raises(TransferError, match="'a' changed while it was being read"):
            stage(f"{chain}http://{address}/always/a")


def test_a_file_that_joins_a_remote_folder_meanwhile_comes_too(no_pauses):
    index = changing(lambda n: (200, {}, b'<a href="a">' + b'<a href="b">' * n), 1)
    with scripted({"/": index, "/a": (200, {}, b"1"), "/b": (200, {}, b"2")}) as address:
        assert stage(f"http://{address}/")[0] == {"a": b"1", "b": b"2"}


def test_a_tag_that_is_always_new_or_a_url_that_expires_is_no_change(no_pauses):
    tagged = changing(lambda n: (200, {"ETag": f'"{n}"'}, b"same"), 9)
    expiring = changing(lambda n: (403, {}, b"") if n else (200, {"ETag": '"0"'}, b"same"), 1)
    with scripted({"/tagged/a": tagged, "/expiring/a": expiring}) as address:
        assert stage(f"http://{address}/tagged/a")[0] == stage(f"http://{address}/expiring/a")[0] == {"a": b"same"}
