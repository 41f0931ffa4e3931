"""Finding the observation in an input, by content and not by name."""

import gzip
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from astropy.io import fits

from skerry_radio.errors import BadInput
from skerry_radio.formats.reader import VISIBILITY_TABLES, name_of

MAX_PACKINGS = 3


def locate(path: Path, scratch: Path) -> Path:
    """The one Measurement Set (a folder) or FITS file of visibilities that `path` is, holds, or has packed in it."""
    others: list[str] = []
    found = _observations(path, scratch, others, MAX_PACKINGS)
    if not found:
        held = ", ".join(sorted(map(name_of, path.iterdir()))[:10]) if path.is_dir() else name_of(path)
        problem = f"found no UVFITS file or Measurement Set in {name_of(path)}, only: {held or 'an empty folder'}"
        raise BadInput(". ".join([problem, *others[:3]]))
    if len(found) > 1:
        raise BadInput(f"{name_of(path)} holds several observations. Give one of: {', '.join(map(name_of, found))}")
    return found[0]


def _observations(path: Path, scratch: Path, others: list[str], packings: int) -> list[Path]:
    """Adds to `others` why each CASA table or FITS file that it passes over is no observation."""
    found, archives = [], []
    for each in _candidates(path):
        if each.is_dir() and not _is_measurement_set(each):
            others.append(f"{name_of(each)} is a CASA table, but not a Measurement Set")
        elif each.is_file() and not _is_fits(each):
            archives.append(each)
        elif each.is_file() and not _has_visibilities(each):
            others.append(f"{name_of(each)} is a FITS file with no visibilities (random groups): is it an image?")
        else:
            found.append(each)
    # An archive left beside what came out of it is not a second observation.
    unpacked = {each.name.partition(".")[0].lower() for each in found}
    for archive in archives:
        if archive.name.partition(".")[0].lower() in unpacked:
            continue
        if not packings:
            raise BadInput(f"{name_of(archive)} is packed more than {MAX_PACKINGS} times over")
        inside = _observations(_unpack(archive, Path(tempfile.mkdtemp(dir=scratch))), scratch, others, packings - 1)
        found += [each for each in inside if each.name.partition(".")[0].lower() not in unpacked]
        if len(found) > 1:
            break
    return found


def _is_measurement_set(table: Path) -> bool:
    """By its declared type, or subtables that no other table has. Opening it would pass over a damaged one."""
    info = table / "table.info"
    is_declared = info.is_file() and _starts_with(info, b"Type = Measurement Set")
    return is_declared or all((table / name).is_dir() for name in ("DATA_DESCRIPTION", "POLARIZATION"))


def _has_visibilities(path: Path) -> bool:
    try:
        with fits.open(path) as file:
            return bool(file[0].header.get("GROUPS")) or any(hdu.name in VISIBILITY_TABLES for hdu in file)
    except (OSError, ValueError, TypeError):  # it may be an observation, and the reader names the damage
        return True


def _candidates(path: Path) -> Iterator[Path]:
    if (path / "table.dat").is_file() or (path.is_dir() and _is_measurement_set(path)):
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            leads_back = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not leads_back and not child.name.endswith(".flagversions"):
                yield from _candidates(child)
    elif path.is_file() and (_is_fits(path) or _is_gzip(path) or _is_zip(path) or tarfile.is_tarfile(path)):
        yield path


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _is_fits(path: Path) -> bool:
    return _starts_with(path, b"SIMPLE  =")


def _is_gzip(path: Path) -> bool:
    return _starts_with(path, b"\x1f\x8b")


def _is_zip(path: Path) -> bool:
    return _starts_with(path, b"PK\x03\x04")


def _unpack(packed: Path, folder: Path) -> Path:
    try:
        if _is_zip(packed):
            with zipfile.ZipFile(packed) as archive:
                archive.extractall(folder)
        elif tarfile.is_tarfile(packed):
            with tarfile.open(packed) as tar:
                for member in tar:
                    _extract(tar, member, folder)
                _check_is_whole(tar)
        else:
            with gzip.open(packed) as source, (folder / packed.stem).open("wb") as target:
                shutil.copyfileobj(source, target)
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the machine's fault, not the archive's
            raise
        raise BadInput(f"cannot unpack {packed.name}: {error}") from error
    return folder


def _check_is_whole(tar: tarfile.TarFile) -> None:
    """tarfile mistakes a damaged or truncated header for the archive's end, so check for the final zeros."""
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.TarError(f"it is damaged or cut short at byte {tar.offset:,}")
    while rest := tar.fileobj.read(1 << 20):  # a compressed stream's checksum is tested only at its end
        if rest.strip(b"\0"):
            raise tarfile.TarError(f"data follows its end mark at byte {tar.offset:,}")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Makes only folders and plain files, so nothing can lead outside. Debian 12's tarfile has no `filter`."""
    target = (folder / member.name).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise tarfile.TarError(f"{member.name} lies outside the destination")
    (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
    try:
        content = tar.extractfile(member)  # a link gives the member that it names
    except (KeyError, RecursionError):
        raise tarfile.TarError(f"the link {member.name} leads outside the destination") from None
    if content:
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
