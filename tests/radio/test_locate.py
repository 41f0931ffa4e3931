import gzip
import shutil
import tarfile
from pathlib import Path

import pytest

from skerry_radio.errors import BadInput
from tests.radio.observations import assert_images_as, random_window, read, write_ms, write_uvfits

WINDOWS = [random_window()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in" / "nested").mkdir(parents=True)
    (tmp_path / "in" / "README").write_text("Observed on a Tuesday.")
    (tmp_path / "in" / "._x.ms").write_bytes(b"\x00\x05\x16\x07")
    return tmp_path / "in"


@pytest.mark.parametrize("write", [write_ms, write_uvfits])
@pytest.mark.parametrize("packing", [None, "tar", "gztar", "xztar", "zip"])
def test_an_observation_in_a_folder_or_an_archive(folder, tmp_path, write, packing):
    write(folder / "nested" / "x", WINDOWS)
    given = Path(shutil.make_archive(tmp_path / "packed", packing, folder)) if packing else folder
    assert_images_as(given, WINDOWS, tmp_path)


def test_gzipped_fits(folder, tmp_path):
    (folder / "x.fits.gz").write_bytes(gzip.compress(write_uvfits(tmp_path / "x", WINDOWS).read_bytes()))
    assert_images_as(folder, WINDOWS, tmp_path)


def test_a_folder_with_no_observation_or_several(folder, tmp_path):
    with pytest.raises(BadInput, match=r"no UVFITS file or Measurement Set in in, only: .*README"):
        read(folder, tmp_path)
    write_ms(folder / "a.ms", WINDOWS)
    write_uvfits(folder / "b.uvfits", WINDOWS)
    with pytest.raises(BadInput, match=r"several observations.*a\.ms, b\.uvfits"):
        read(folder, tmp_path)


@pytest.mark.parametrize("packing", ["gztar", "zip"])
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_an_archive_cut_short(folder, tmp_path, packing, kept):
    write_ms(folder / "x.ms", WINDOWS)
    packed = Path(shutil.make_archive(tmp_path / "packed", packing, folder))
    packed.write_bytes(packed.read_bytes()[: int(kept * packed.stat().st_size)])
    with pytest.raises(BadInput, match="cannot unpack packed"):
        read(packed, tmp_path)


@pytest.mark.parametrize(("name", "link"), [("../../outside", ""), ("link", "../../in")])
def test_an_archive_stays_inside_scratch(folder, tmp_path, name, link):
    write_uvfits(folder / "x", WINDOWS)
    member = tarfile.TarInfo(name)
    member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
    with tarfile.open(tmp_path / "packed.tar", "w") as tar:
        tar.addfile(member)
    with pytest.raises(BadInput, match="outside the destination"):
        read(tmp_path / "packed.tar", tmp_path)
    assert not (tmp_path / "outside").exists()
