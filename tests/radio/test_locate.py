import gzip
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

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


def test_a_second_observation_counts_though_it_is_packed_or_damaged(folder, tmp_path):
    write_ms(folder / "a.ms", WINDOWS)
    write_ms(tmp_path / "b.ms", WINDOWS)
    packed = Path(shutil.make_archive(folder / "b.ms", "gztar", tmp_path, "b.ms"))
    with pytest.raises(BadInput, match="several observations"):
        read(folder, tmp_path)
    packed.unlink()
    ((tmp_path / "b.ms").rename(folder / "b.ms") / "table.dat").unlink()
    with pytest.raises(BadInput, match="several observations"):
        read(folder, tmp_path)


@pytest.mark.parametrize("packing", ["gztar", "zip"])
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_an_archive_cut_short(folder, tmp_path, packing, kept):
    write_ms(folder / "x.ms", WINDOWS)
    packed = Path(shutil.make_archive(tmp_path / "packed", packing, folder))
    packed.write_bytes(packed.read_bytes()[: int(kept * packed.stat().st_size)])
    with pytest.raises(BadInput, match="cannot unpack packed"):
        read(packed, tmp_path)


@pytest.mark.parametrize("rest", [b"", b"second", b"x" * 2048])
def test_a_tar_file_that_breaks_off_at_a_header(folder, tmp_path, rest):
    packed, observation = tmp_path / "packed.tar", write_uvfits(folder / "x", WINDOWS)
    with tarfile.open(packed, "w") as tar:
        tar.add(observation, "first")
        end = tar.offset
    packed.write_bytes(packed.read_bytes()[:end] + rest)
    with pytest.raises(BadInput, match=f"cut short at byte {end:,}"):
        read(packed, tmp_path)


def test_a_changed_byte_in_a_gzipped_tar_file_is_noticed(folder, tmp_path):
    packed, sample = tmp_path / "packed.tar.gz", WINDOWS[0].data[0, 0, :1].real.astype(">f4").tobytes()
    with tarfile.open(packed, "w:gz", compresslevel=0) as tar:
        tar.add(write_uvfits(folder / "x", WINDOWS), "x")
    packed.write_bytes(packed.read_bytes().replace(sample, bytes(4)))
    with pytest.raises(BadInput, match=r"cannot unpack packed.*CRC"):
        read(packed, tmp_path)


@pytest.mark.parametrize("packing", ["xztar", "bztar"])
def test_a_damaged_archive(folder, tmp_path, packing):
    write_uvfits(folder / "x", [random_window(rows=20_000)])
    packed = Path(shutil.make_archive(tmp_path / "packed", packing, folder))
    whole = packed.read_bytes()
    packed.write_bytes(whole[:-5000] + bytes(100) + whole[-4900:])
    with pytest.raises(BadInput, match="cannot unpack packed"):
        read(packed, tmp_path)


@pytest.mark.parametrize(("mark", "cause"), [({"flag_bits": 1}, "encrypted"), ({"compress_type": 9}, "not supported")])
def test_a_zip_file_that_python_cannot_read(tmp_path, mark, cause):
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.writestr("x", b"SIMPLE  =")
        for name, value in mark.items():
            setattr(archive.getinfo("x"), name, value)
    with pytest.raises(BadInput, match=f"cannot unpack packed.*{cause}"):
        read(tmp_path / "packed.zip", tmp_path)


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


def write_others(folder, tmp_path):
    """Gains with subtables as CASA's have, a plain table, and an image."""
    ms = write_ms(tmp_path / "model.ms", WINDOWS)
    shutil.copytree(ms / "ANTENNA", folder / "antennas.ms")
    shutil.copytree(ms / "FEED", folder / "gains.cal")
    for name in ("ANTENNA", "FIELD", "SPECTRAL_WINDOW"):
        shutil.copytree(ms / name, folder / "gains.cal" / name)
    fits.writeto(folder / "image.fits", np.zeros((4, 4)))


@pytest.mark.parametrize("write", [write_ms, write_uvfits])
@pytest.mark.parametrize("packed", ["nothing", "all", "the observation", "each"])
def test_other_tables_and_images_are_not_observations(folder, tmp_path, write, packed):
    write_others(folder, tmp_path)
    write(folder / "x", WINDOWS)
    for name in {"the observation": ["x"], "each": ["x", "gains.cal", "image.fits"]}.get(packed, []):
        (folder / name).rename(tmp_path / name)
        shutil.make_archive(folder / name, "gztar", tmp_path, name)
    given = Path(shutil.make_archive(tmp_path / "packed", "zip", folder)) if packed == "all" else folder
    assert_images_as(given, WINDOWS, tmp_path)


def test_another_table_alone_is_said_to_be_one(folder, tmp_path):
    write_others(folder, tmp_path)
    with pytest.raises(BadInput, match=r"gains\.cal is a CASA table, but not a Measurement Set"):
        read(folder / "gains.cal", tmp_path)


@pytest.mark.parametrize("lost", ["table.info", "DATA_DESCRIPTION"])
def test_a_set_with_a_part_missing_still_counts(folder, tmp_path, lost):
    write_ms(folder / "a.ms", WINDOWS)
    (write_ms(folder / "b.ms", WINDOWS) / lost).rename(tmp_path / lost)
    with pytest.raises(BadInput, match=r"several observations.*a\.ms, b\.ms"):
        read(folder, tmp_path)


def test_two_packed_observations(folder, tmp_path):
    for name in "ab":
        (folder / f"{name}.gz").write_bytes(gzip.compress(write_uvfits(tmp_path / name, WINDOWS).read_bytes()))
    with pytest.raises(BadInput, match=r"several observations.*a, b"):
        read(folder, tmp_path)
