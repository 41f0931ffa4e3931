import os

import pytest

from skerry_buffer import BufferFault
from skerry_buffer.claims import claims_under
from skerry_buffer.files import FEW
from skerry_buffer.islands import Island, Mount
from skerry_model.engine import OUTCOME_FILE, Claim, IslandConfig
from tests.buffer.trees import contents, write

DATA = {"0/a": "first", "1/a": "second"}


def laid(buffer, **config):
    write(buffer.root / "data", DATA)
    island = Island(
        buffer, IslandConfig(**{"path": "run/islands/a", "inputs": {"i": "data"}, "outputs": ["o"]} | config)
    )
    island.create(island.inputs(), fresh=True)
    return island


def test_without_mounts_an_input_is_a_read_only_view_and_no_copy(buffer):
    path = laid(buffer).path
    assert contents(path / "in/i") == DATA
    assert (path / "in/i/0/a").samefile(buffer.root / "data/0/a")
    assert not any(each.stat().st_mode & 0o222 for each in [path / "in", *(path / "in").rglob("*")])
    assert list((path / "out/o").iterdir()) == list((path / "scratch").iterdir()) == []


def test_in_a_pod_an_input_is_one_mount(cluster_buffer):
    island = laid(cluster_buffer, selects={"i": "1"}, writable={"destination": "products/p"})
    assert island.mounts(island.inputs()) == [Mount("in/i", "data/1"), Mount("destination", "products/p", True)]
    assert list((island.path / "in/i").iterdir()) == []
    assert (cluster_buffer.root / "products/p").is_dir()


def test_only_the_operator_can_say_that_a_folder_stands_for_a_claim(cluster_buffer):
    path = laid(cluster_buffer, claims={"o": Claim(name="skerry-out-0a", storage="fast", size=1)}).path
    (marker,) = (path / "out/o").iterdir()
    (path / "scratch" / marker.name).write_text(marker.read_text().replace("skerry-out-0a", "skerry-out-0b"))
    (path / marker.name).write_text("skerry-out-0c")
    assert list(claims_under(cluster_buffer, path)) == [(path / "out/o", "skerry-out-0a")]


def test_a_missing_subfolder_is_a_fault_unless_optional(buffer):
    with pytest.raises(BufferFault, match=r"no subfolder '2' to select; it has \['0', '1'\]"):
        laid(buffer, selects={"i": "2"})
    assert laid(buffer, selects={"i": "2"}, optional=["i"]).inputs() == {}


def test_an_input_that_is_gone_is_a_fault_even_if_optional(buffer):
    with pytest.raises(BufferFault, match="its input 'i' is gone from the buffer"):
        laid(buffer, inputs={"i": "gone"}, optional=["i"])


@pytest.mark.parametrize("make", [lambda at: at.symlink_to("0"), lambda at: at.write_text("")], ids=["link", "file"])
def test_selecting_what_is_no_folder_is_never_taken_for_absence(buffer, make):
    make(write(buffer.root / "data", DATA) / "best")
    with pytest.raises(BufferFault, match="'best' of its input 'i' is a file or a link"):
        laid(buffer, selects={"i": "best"}, optional=["i"])


def test_a_subfolder_whose_links_lead_out_of_it_cannot_be_selected(buffer):
    (write(buffer.root / "data", DATA) / "1/shared").symlink_to("../0/a")
    with pytest.raises(BufferFault, match=r"holds the link shared to \.\./0/a"):
        laid(buffer, selects={"i": "1"})


def test_a_copy_can_be_edited_without_touching_its_original(buffer):
    laid(buffer, path="reader")  # which takes the right to write from the files
    island = Island(buffer, IslandConfig(path="p", inputs={"i": "data"}, outputs=["o"], copies={"o": "i"}))
    island.create(island.inputs(), fresh=True)
    assert (island.path / "out/o/0/a").stat().st_mode & 0o200
    (island.path / "out/o/0/a").write_text("edited")
    assert contents(buffer.root / "data") == DATA


def test_an_island_shared_with_a_hook_keeps_its_outputs_and_scratch(buffer):
    island = laid(buffer)
    write(island.path, {"out/o/seed": "kept", "scratch/junk": "", "result.json": "1", OUTCOME_FILE: "{}"})
    island.create(island.inputs(), fresh=False)
    assert contents(island.path) == {
        "out/o/seed": "kept",
        "scratch/junk": "",
        "in/i/0/a": "first",
        "in/i/1/a": "second",
    }


def test_links_inside_an_output_are_published(buffer):
    island = laid(buffer)
    (write(island.path / "out/o", DATA) / "1/other").symlink_to("../0/a")
    island.seal()
    buffer.move("run/islands/a/out/o", "published")
    assert (buffer.root / "published/1/other").read_text() == "first"


@pytest.mark.parametrize(
    "links",
    [{"l": "/etc/hostname"}, {"l": "../../in/i"}, {"0/l": "../../o/1"}, {"0/up": "..", "l": "0/up/../../in/i"}],
    ids=["absolute", "to an input", "out and back", "through another link"],
)
def test_an_output_whose_link_would_break_is_refused_and_emptied(buffer, links):
    island = laid(buffer)
    for name, target in links.items():
        (write(island.path / "out/o", DATA) / name).symlink_to(target)
    assert island.seal()[1].startswith("its output out/o holds the link l to")
    assert list((island.path / "out/o").iterdir()) == []


@pytest.mark.parametrize("seen_at", ["/island", "/island/an-item-of-a-pool"])
def test_an_absolute_link_inside_an_output_is_made_relative(cluster_buffer, seen_at):
    island = laid(cluster_buffer)
    folder = write(island.path / "out/o", DATA)
    links = {"0/l": "1/a", "0/here": "0/a", "0/top": "", "through": "0/top/1/../0/a"}
    for name, target in links.items():
        (folder / name).symlink_to(f"{seen_at}/out/o/{target}")
    assert island.seal()[1] is None
    assert [str((folder / name).readlink()) for name in links] == ["../1/a", "a", "..", "0/top/1/../0/a"]


def test_a_file_with_a_name_outside_the_island_is_copied(buffer):
    island = laid(buffer)
    own = write(island.path, {"scratch/own": "own"}) / "scratch/own"
    (island.path / "out/o/own").hardlink_to(own)
    (island.path / "out/o/shared").hardlink_to(buffer.root / "data/0/a")
    island.seal()
    (buffer.root / "data/0/a").write_text("changed")
    assert contents(island.path / "out/o") == {"own": "own", "shared": "first"}
    assert (island.path / "out/o/own").samefile(own)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"picture.fits": ""}, "picture.fits"),
        ({"out/o-dirty.fits": "", "out/typo/deep/f": ""}, "out/o-dirty.fits, out/typo"),
        ({"picture.fits": "", "out/o/f": ""}, None),
        ({"scratch/f": "", "result.json": "1", ".cache/f": ""}, None),
    ],
)
def test_files_beside_an_empty_output_are_named(buffer, files, named):
    island = laid(buffer)
    (write(island.path, files) / "out/o/no-files-here").mkdir()
    seals, _ = island.seal()
    assert f"but it left {named};" in island.misplaced(seals) if named else island.misplaced(seals) is None
    assert Island(buffer, island.config.model_copy(update={"allow_empty": ["o"]})).misplaced(seals) is None


@pytest.mark.parametrize("name", ["out", "out/o"])
def test_an_output_replaced_by_a_link_is_refused(buffer, name):
    island = laid(buffer)
    buffer.discard(island.path / name)
    (island.path / name).symlink_to(buffer.root / "data")
    assert island.seal()[1] == f"its output {name} is no longer a folder"
    assert contents(buffer.root / "data") == DATA


@pytest.mark.parametrize(
    ("content", "result"), [(None, None), (b'{"a": 1.5}\n', {"a": 1.5}), ('"é"'.encode("utf-8-sig"), "é")]
)
def test_a_result(buffer, content, result):
    island = laid(buffer)
    if content:
        (island.path / "result.json").write_bytes(content)
    assert island.result() == result


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda at: at.write_text("{'a': 1}"), "line 1 column 2"),
        (lambda at: at.write_text('{"a": 1, "a": 2}'), "the key 'a' twice"),
        (lambda at: at.write_text("NaN"), "not JSON compliant"),
        (lambda at: at.write_text('"\\ud800"'), "surrogates"),
        (lambda at: at.write_text("1" + " " * 65536), "over the limit of 64 KiB"),
        (lambda at: at.write_text("[" * 60 + "]" * 60), "nested over 50 deep"),
        (lambda at: at.write_text("[" * 30000 + "]" * 30000), "cannot be used"),
        (lambda at: at.symlink_to("in/i/0/a"), "must be a regular file"),
        (os.mkfifo, "must be a regular file"),
    ],
)
def test_a_result_that_cannot_be_used(buffer, make, fault):
    island = laid(buffer)
    make(island.path / "result.json")
    with pytest.raises(BufferFault, match=fault):
        island.result()


def test_an_outcome_counts_only_if_it_is_whole(buffer):
    island = laid(buffer)
    write(island.path, {OUTCOME_FILE: '{"exitCode": 3'})
    assert island.outcome() is None
    write(island.path, {OUTCOME_FILE: '{"exitCode": 3}'})
    assert island.outcome().exit_code == 3


@pytest.mark.parametrize(("files", "quick"), [(1, True), (FEW + 1, False)])
def test_only_work_on_a_few_files_counts_as_quick(buffer, files, quick):
    island = laid(buffer)
    for folder in (buffer.root / "data", island.path / "out/o"):
        write(folder, {f"deep/inside/{number}": "" for number in range(files)})
    assert island.is_quick_to_create() == island.is_quick_to_seal() == quick
    assert not Island(buffer, island.config.model_copy(update={"copies": {"o": "i"}})).is_quick_to_create()
