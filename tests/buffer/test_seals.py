import os
import random
import shutil

import pytest

from skerry_buffer.files import FEW, remove_tree
from skerry_buffer.seals import SealedOutput
from tests.buffer.trees import write

LARGE = "x" * 200_000


def sealed(buffer, files):
    write(buffer.root / "data", files)
    output = SealedOutput(buffer, "seals/a@1", "o", "data")
    output.seal()
    return output


def overwrite(path):
    """As a fault of the disk does: the size and time stay."""
    before = path.stat()
    path.write_text("?" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the clock ticks coarsely
        path.chmod(before.st_mode)


def relink(path):
    path.unlink()
    path.symlink_to("elsewhere")


DAMAGE = [
    overwrite,
    relink,
    lambda path: path.unlink(),
    lambda path: path.write_text(""),
    lambda path: path.chmod(0o755),
    lambda path: path.with_name("added").touch(),
    lambda path: path.rename(path.with_name("renamed")),
]


@pytest.mark.parametrize("seed", range(42))
def test_any_damage_is_found_and_a_faithful_copy_passes(buffer, seed):
    dice = random.Random(seed)
    names = ["/".join([*dice.choices("ab", k=dice.randrange(3)), f"é{n}"]) for n in range(dice.choice([3, FEW + 9]))]
    output = sealed(buffer, {name: dice.choice([name, name, LARGE]) for name in names})
    assert output.fault() is None

    if dice.random() < 0.5:
        output.hash_flushed(lambda: False)
        shutil.copytree(output.folder, buffer.root / "copy", copy_function=shutil.copy)
        remove_tree(output.folder)
        buffer.move("copy", "data")
        buffer.boot = "another"
        assert output.fault() is None

    DAMAGE[seed % len(DAMAGE)](output.folder / dice.choice(names))
    assert output.fault() is not None


@pytest.mark.parametrize(
    ("text", "flushed", "whole"),
    [("small", False, True), (LARGE, False, False), (LARGE, True, True)],
    ids=["small", "large", "durable"],
)
def test_after_a_restart_only_what_was_hashed_counts(buffer, text, flushed, whole):
    output = sealed(buffer, {"f": text})
    if flushed:
        output.hash_flushed(lambda: False)
    buffer.boot = "another"
    assert output.fault() == (None if whole else "'f' was not on disk when the machine stopped")


def test_a_change_before_the_hash_is_not_taken_into_the_seal(buffer):
    output = sealed(buffer, {"f": LARGE})
    (output.folder / "f").write_text(LARGE.upper())
    os.utime(output.folder / "f", (1, 1))
    output.hash_flushed(lambda: False)
    assert output.fault() == "'f' has changed"


def test_an_output_whose_seal_is_lost_does_not_count(buffer):
    output = sealed(buffer, {"f": "1"})
    (buffer.root / "seals/a@1.o.json").write_bytes(b"")
    assert output.fault() == "it was not on disk when the machine stopped"


def test_a_reader_of_one_subfolder_answers_for_that_alone(buffer):
    output = sealed(buffer, {"0/f": "1", "1/f": "1"})
    (output.folder / "1/f").write_text("22")
    assert (output.fault(within="0"), output.fault(within="1")) == (None, "'1/f' has changed")
