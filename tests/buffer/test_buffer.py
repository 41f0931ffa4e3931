import pytest

from skerry_buffer import Buffer, BufferFault
from skerry_buffer.globs import expand
from tests.buffer.trees import contents, write


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(BufferFault, match="has format 2, which needs a later release"):
        Buffer(write(tmp_path, {"format": "2\n"}), mounted=False)


def test_chores_can_be_done_twice(buffer):
    write(buffer.root, {"island/out/o/file": "data", "island/scratch/junk": ""})
    for _ in range(2):
        buffer.move("island/out/o", "data/a.o/0")
        buffer.make_folder("data/a.o")
        buffer.discard("island")
    assert contents(buffer.root / "data") == {"a.o/0/file": "data"}
    assert not (buffer.root / "island").exists()


def test_a_move_never_replaces_what_was_published(buffer):
    write(buffer.root, {"published/file": "first", "late/file": "second"})
    buffer.move("late", "published")
    assert contents(buffer.root / "published") == {"file": "first"}


def test_the_trash_is_emptied_of_locked_folders_but_not_through_links(buffer, tmp_path):
    precious = write(tmp_path / "precious", {"file": "keep"})
    island = write(buffer.root / "island", {"locked/inner/file": ""})
    (island / "link").symlink_to(precious)
    precious.chmod(0o555)
    (island / "locked").chmod(0)
    buffer.discard("island")
    buffer.empty_trash()
    assert list((buffer.root / "trash").iterdir()) == []
    assert (contents(precious), precious.stat().st_mode & 0o777) == ({"file": "keep"}, 0o555)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("in/v/*/a.fits", ["in/v/2/a.fits", "in/v/10/a.fits"]),
        ("in/v/*", ["in/v/2", "in/v/10", "in/v/b c.fits", "in/v/link"]),
        ("in/v/*/", ["in/v/2", "in/v/10"]),
        ("in/v/.*", ["in/v/.hidden"]),
        ("in/v/**/*.fits", ["in/v/2/a.fits", "in/v/2/deep/z.fits", "in/v/10/a.fits", "in/v/b c.fits"]),
        ("in/**/z.fits", ["in/v/2/deep/z.fits"]),
        ("in/*", ["in/v"]),
        ("out/o/./*", ["out/o/copy"]),
    ],
)
def test_globs_match_in_numeric_order_and_follow_no_link(tmp_path, pattern, matches):
    names = ["10/a.fits", "2/a.fits", "2/deep/z.fits", "b c.fits", ".hidden/a.fits"]
    folders = {"in/v": write(tmp_path / "v", dict.fromkeys(names, "")), "out/o": write(tmp_path / "o", {"copy": ""})}
    (tmp_path / "v" / "link").symlink_to("2")
    assert expand(pattern, folders) == matches


def test_a_glob_that_matches_nothing_is_a_fault(tmp_path):
    with pytest.raises(BufferFault, match=r"nothing matches the glob in/v/\*"):
        expand("in/v/*", {"in/v": tmp_path})
