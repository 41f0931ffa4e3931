import hashlib
import mmap
import os
import tempfile
from pathlib import Path

import pytest

from skerry_buffer import BufferFault
from skerry_buffer.imports import Importer, find, local_path
from tests.buffer.trees import contents, write
from tests.engines.trees import described, nest, write_varied


def bring(buffer, source):
    target = Path(tempfile.mkdtemp(dir=buffer.root))
    return Importer(buffer).copy_in(source, target), target


def test_which_urls_are_local():
    urls = ["a b.ms", "100%25", "file:///a%20b", "s3://bucket/a"]
    assert [local_path(url) for url in urls] == ["a b.ms", "100%25", "/a b", None]


def test_a_laptop_looks_beside_the_manifest(buffer, tmp_path):
    write(tmp_path, {"project/a": ""})
    assert find(buffer, "a", str(tmp_path / "project")) == tmp_path / "project/a"
    with pytest.raises(BufferFault, match=r"there is no file or folder .*project/b"):
        find(buffer, "b", str(tmp_path / "project"))


def test_a_cluster_looks_among_its_imports_and_products(cluster_buffer):
    root = write(cluster_buffer.root, {"imports/a": "", "products/b/data/c": ""})
    assert find(cluster_buffer, "a", None) == find(cluster_buffer, "/a", None) == root / "imports/a"
    assert find(cluster_buffer, f"{root}/products/b/data", None) == root / "products/b/data"
    with pytest.raises(BufferFault, match="send it with `skerry upload --cluster`"):
        find(cluster_buffer, "b", None)


def test_a_cluster_takes_nothing_from_elsewhere(cluster_buffer):
    folder = write(cluster_buffer.root / "imports/set", {"a": ""})
    (folder / "link").symlink_to("../../format")
    for attempt in (lambda: find(cluster_buffer, "../format", None), lambda: bring(cluster_buffer, folder)):
        with pytest.raises(BufferFault, match="lies outside the buffer's imports/ folder"):
            attempt()


def test_a_laptop_copies_so_that_the_original_is_safe(buffer, tmp_path):
    source = write(tmp_path, {"a.fits": "data"}) / "a.fits"
    _, target = bring(buffer, source)
    assert contents(target) == {"a.fits": "data"}
    assert not (target / "a.fits").samefile(source)


def test_a_cluster_gives_a_second_name(cluster_buffer):
    source = write(cluster_buffer.root / "imports", {"a": "data"}) / "a"
    before, target = bring(cluster_buffer, source)
    assert (target / "a").samefile(source)
    os.utime(source, (1, 1))
    assert bring(cluster_buffer, source)[0] != before


def test_a_folder_comes_with_its_empty_folders_and_what_its_links_lead_to(buffer, tmp_path):
    source = write(tmp_path / "set.ms", {"table": "rows"})
    (source / "EMPTY").mkdir()
    (source / "linked").symlink_to(write(tmp_path / "elsewhere", {"b": "more"}))
    _, target = bring(buffer, source)
    assert contents(target) == {"table": "rows", "linked/b": "more"}
    assert (target / "EMPTY").is_dir()


def test_a_project_that_is_its_own_input_leaves_out_the_buffer(buffer, tmp_path):
    assert contents(bring(buffer, write(tmp_path, {"a": "1"}))[1]) == {"a": "1"}


def test_the_digest_tells_trees_apart_and_nothing_else(buffer, tmp_path):
    trees = [{"a": "1"}, {"a": "2"}, {"b": "1"}, {"a/b": "1"}, {"a": "1", "b": ""}, {"a": "", "1b": ""}]
    trees += [{"a": "1", "bc": ""}, {"a": "1b", "c": ""}]
    digests = [bring(buffer, write(tmp_path / str(number), each))[0] for number, each in enumerate([*trees, trees[0]])]
    assert len(set(digests)) == len(trees)
    assert digests[0] == digests[-1]


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda at: at.symlink_to(".."), "leads to a folder that holds it"),
        (lambda at: at.joinpath(*"d" * 200).mkdir(parents=True), "folders over 200 deep"),
        (lambda at: at.symlink_to("gone"), "odd leads nowhere"),
        (lambda at: at.symlink_to("odd"), "odd leads nowhere"),
        (os.mkfifo, "neither a file nor a folder"),
    ],
)
def test_what_cannot_be_brought(buffer, tmp_path, make, fault):
    make(write(tmp_path / "set", {"a": ""}) / "odd")
    with pytest.raises(BufferFault, match=fault):
        bring(buffer, tmp_path / "set")


def test_modes_times_and_inside_links_are_kept(buffer, cluster_buffer):
    source = write_varied(cluster_buffer.root / "imports/set")
    (source / "\udcff").symlink_to("é")
    assert described(bring(buffer, source)[1]) == described(bring(cluster_buffer, source)[1]) == described(source)


def test_a_link_that_comes_back_inside_never_leads_to_the_original(buffer, tmp_path):
    source = write(tmp_path / "set", {"a/file": "1"})
    (source / "a/absolute").symlink_to(source / "a/file")
    (source / "around").symlink_to("../set/a")
    _, target = bring(buffer, source)
    assert [str((target / name).readlink()) for name in ("a/absolute", "around")] == ["file", "a"]


def test_the_digest_of_plain_files_is_the_one_that_earlier_runs_recorded(buffer, tmp_path):
    expected = hashlib.sha256(b"1 folder a\x002 2 b\x00xy1 1 a.txt\x00z").hexdigest()
    assert bring(buffer, write(tmp_path / "set", {"a.txt": "z", "a/b": "xy"}))[0] == expected


def test_folders_come_up_to_the_limit(buffer, tmp_path):
    with nest(tmp_path / "set", 200) as source:
        assert described(bring(buffer, source)[1]) == described(source)
    with nest(tmp_path / "set", 3000) as source, pytest.raises(BufferFault, match="over 200 deep"):
        bring(buffer, source)


class Meddler:
    """Stands where the copy asks whether it is abandoned, which it does after each read."""

    def __init__(self, change, times):
        self._change, self._times = change, times

    def is_set(self):
        if self._times:
            self._times -= 1
            self._change()


def rewrite(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(os.urandom(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda source, mapped: rewrite(source / "a"),
        lambda source, mapped: mapped.__setitem__(slice(None), os.urandom(8)),
        lambda source, mapped: os.truncate(source / "a", (source / "a").stat().st_size + 1),
        lambda source, mapped: (source / os.urandom(4).hex()).touch(),
        lambda source, mapped: next(source.glob("z*")).rename(source / f"z{os.urandom(4).hex()}"),
    ],
    ids=["rewritten", "mapped", "grown", "added", "renamed"],
)
def test_a_source_that_changes_is_read_again_or_refused(buffer, tmp_path, change, monkeypatch):
    monkeypatch.setattr("skerry_buffer.sources._PAUSES", (0, 0))
    source, importer = write(tmp_path / "set", {"a": "12345678", "z": "last"}), Importer(buffer)
    with (source / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] = 0  # only the first write to a page is stamped
        importer.stopped = Meddler(lambda: change(source, mapped), times=1)
        importer.copy_in(source, target := Path(tempfile.mkdtemp(dir=tmp_path)))
        assert described(target) == described(source)
        importer.stopped = Meddler(lambda: change(source, mapped), times=1000)
        with pytest.raises(BufferFault, match="changed while it was being read"):
            importer.copy_in(source, Path(tempfile.mkdtemp(dir=tmp_path)))


def test_an_abandoned_copy_stops(buffer, tmp_path):
    importer = Importer(buffer)
    importer.stopped.set()
    with pytest.raises(BufferFault, match="it was stopped"):
        importer.copy_in(write(tmp_path / "set", {"a": "1"}), buffer.root)
