"""The buffer's way into a backup and out again. The whole procedure is tried in tests/cluster/faults/test_backup.py."""

import io
import os
import tarfile

import pytest

from skerry_buffer import Buffer
from skerry_buffer.claims import mark
from skerry_buffer.freezing import BackupFault, freeze, workspace
from skerry_operator.backup import archive
from tests.engines.trees import described, nest, write_varied

RUN = "blocks/night-1/1"


@pytest.fixture
def buffer(tmp_path):
    return Buffer(tmp_path / "old", mounted=True)


@pytest.fixture
def new(tmp_path):
    return Buffer(tmp_path / "new", mounted=True).root


def put(buffer, *paths):
    for path in paths:
        (buffer.root / path).parent.mkdir(parents=True, exist_ok=True)
        (buffer.root / path).write_text(path)


def save(buffer, meanwhile=lambda: None):
    stream = io.BytesIO()
    with workspace(buffer) as frozen:
        freeze(buffer, frozen, with_imports=True)
        meanwhile()
        archive.write(stream, b"records", [*frozen.iterdir(), buffer.root / "products"])
    return stream.getvalue()


def restore(content, root):
    assert archive.read(io.BytesIO(content), root, bytes) == b"records"
    return {str(path.relative_to(root)) for path in root.glob("*/**/*") if not path.is_dir() or path.is_symlink()}


def test_what_is_freed_while_it_is_copied_comes_back_as_it_was(buffer, new):
    files = {f"{RUN}/data/a.x/é [1]", f"{RUN}/data/a.x/scratch/.skerry/f", "imports/run.sh", "products/p/data/f"}
    put(buffer, *files)
    (buffer.root / "imports/run.sh").chmod(0o755)
    os.utime(buffer.root / "imports/run.sh", (1e9, 1e9))
    (buffer.root / RUN / "data/a.x/empty").mkdir()
    (buffer.root / RUN / "data/a.x/again").hardlink_to(buffer.root / "imports/run.sh")

    assert restore(save(buffer, lambda: buffer.discard(RUN)), new) == {*files, f"{RUN}/data/a.x/again"}
    assert all((new / file).read_text() == file for file in files)
    assert (new / RUN / "data/a.x/empty").is_dir() and (new / RUN / "data/a.x/again").samefile(new / "imports/run.sh")
    assert ((found := (new / "imports/run.sh").stat()).st_mode & 0o777, found.st_mtime) == (0o755, 1e9)
    assert not (buffer.root / "backup").exists()


@pytest.mark.parametrize("island", [f"{RUN}/islands/a@1", f"{RUN}/islands/~pools/worker/item"])
def test_an_island_gives_its_outputs_but_no_outcome_and_no_link_is_followed(buffer, new, tmp_path, island):
    put(buffer, f"{island}/out/x/f", f"{island}/.skerry/outcome.json", f"{island}/scratch/f", "../private/token")
    (buffer.root / island / "out/x/up").symlink_to(tmp_path / "private")
    os.mkfifo(buffer.root / island / "out/x/pipe")
    assert restore(save(buffer), new) == {f"{island}/out/x/f", f"{island}/out/x/up"}
    assert (new / island / "out/x/up").readlink() == tmp_path / "private"


def test_an_output_that_lies_in_claims_is_wholly_gone(buffer, new):
    put(buffer, f"{RUN}/data/b.y/f")
    buffer.make_folder(f"{RUN}/data/a.x/0")
    mark(buffer, buffer.root / RUN / "data/a.x/0", "skerry-data-0")
    restore(save(buffer), new)
    assert [path.name for path in (new / RUN / "data").iterdir()] == ["b.y"]


def test_a_backup_that_is_cut_short_anywhere_is_refused(buffer, new):
    put(buffer, "imports/a", "imports/b")
    content = save(buffer)
    for length in range(0, content.index(b"end\0"), 256):
        with pytest.raises((BackupFault, tarfile.TarError)):
            restore(content[:length], new)
    assert restore(content, new) == {"imports/a", "imports/b"}


@pytest.mark.parametrize(
    "name", ["../planted", "/planted", "imports/../../planted", "imports/up/planted", "claims.key"]
)
def test_an_archive_writes_only_into_the_buffers_folders(new, name):
    stream = io.BytesIO()
    link = tarfile.TarInfo("imports/up")
    link.type, link.linkname = tarfile.SYMTYPE, "../.."
    with tarfile.open(fileobj=stream, mode="w") as forged:
        for member in (tarfile.TarInfo("records.json"), link, tarfile.TarInfo(name)):
            forged.addfile(member)
    with pytest.raises(BackupFault, match="outside"):
        restore(stream.getvalue(), new)


@pytest.mark.parametrize("place", [f"{RUN}/data/a.x", "imports/set", "products/p/data"])
def test_modes_times_links_and_odd_names_come_back(buffer, new, place):
    (write_varied(buffer.root / place) / "\udcff").touch()
    restore(save(buffer), new)
    assert described(new / place) == described(buffer.root / place)


@pytest.mark.parametrize("place", [f"{RUN}/islands/a@1/out/x", "products/p/data"])
def test_folders_at_the_limit_are_saved_and_far_deeper_ones_are_named(buffer, new, place):
    with nest(buffer.root / place, 200):
        assert len(restore(save(buffer), new)) == 1
    with nest(buffer.root / place, 3000), pytest.raises(BackupFault, match=f"{place}/.* over 200 deep"):
        save(buffer)


def test_one_backup_is_taken_at_a_time(buffer):
    with workspace(buffer), pytest.raises(BackupFault, match="another backup"):
        save(buffer)
