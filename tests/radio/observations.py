"""Small observations to write in each format, and the image that they must give."""

from dataclasses import replace

import numpy as np
from astropy.io import fits

from skerry_radio.formats import open_observation
from skerry_radio.formats.measurement_set_writer import write_measurement_set
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import invert
from skerry_radio.split import split
from skerry_radio.visibilities import Field, Observation, Visibilities, read_bands

C = 299_792_458.0
GEOMETRY = Geometry(12, 2e-4)
FIELD = Field(name="target", ra=200.0, dec=-35.0)


def random_window(frequencies=(1.0e9, 1.1e9, 1.2e9), window=0, rows=30, seed=0):
    """Noise with uneven weights, so that any mix-up changes the image. All windows share their rows."""
    random = np.random.default_rng([seed, window])
    shape = (rows, len(frequencies), 2)
    return Visibilities(
        window=window,
        channels=np.arange(len(frequencies)),
        frequencies=np.array(frequencies),
        time=5e9 + 10.0 * (np.arange(rows) // 6),
        antenna1=np.resize([0, 0, 0, 1, 1, 2], rows),
        antenna2=np.resize([1, 2, 3, 2, 3, 3], rows),
        uvw=np.random.default_rng(seed).uniform(-300, 300, (rows, 3)),
        data=(random.normal(size=shape) + 1j * random.normal(size=shape)).astype(np.complex64),
        weight=random.uniform(0.5, 2, shape).astype(np.float32),
    )


def one_hand(window, hand):
    return replace(window, data=window.data[..., [hand]], weight=window.weight[..., [hand]])


def fourier_sum(windows, geometry=GEOMETRY):
    offsets = (np.arange(geometry.size) - geometry.size // 2) * geometry.cell
    east, north = np.meshgrid(-offsets, offsets)
    directions = np.stack([east, north, -2 * np.sin(np.arcsin(np.hypot(east, north)) / 2) ** 2], axis=-1)
    image = total = 0
    for window in windows:
        weight = window.weight.min(axis=2).astype(float)
        turns = (directions @ window.uvw.T)[..., None] * window.frequencies / C
        image += (weight * window.data.mean(axis=2) * np.exp(-2j * np.pi * turns)).real.sum(axis=(2, 3))
        total += weight.sum()
    return image / total


def read(path, tmp_path, bands=2, **choices):
    """The observation's description and its parts, as the split stage leaves them."""
    folder, scratch = tmp_path / "bands", tmp_path / "scratch"
    folder.mkdir(exist_ok=True)
    scratch.mkdir(exist_ok=True)
    split(open_observation(path, scratch, **choices), bands, folder)
    return Observation.load(folder / "0"), list(read_bands(folder))


def assert_images_as(path, windows, tmp_path, tolerance=1e-5, **choices):
    observation, parts = read(path, tmp_path, **choices)
    expected = fourier_sum(windows)
    assert np.abs(invert(parts, GEOMETRY).image() - expected).max() < tolerance * np.abs(expected).max()
    return observation, parts


def write_ms(path, windows):
    write_measurement_set(path, windows, FIELD, "Test", np.zeros((4, 3)))
    return path


def table(name, **columns):
    hdu = fits.BinTableHDU(np.rec.fromarrays(columns.values(), dtype=[_column(*each) for each in columns.items()]))
    hdu.name = name
    return hdu


def _column(name, values):
    values = np.asarray(values)
    return name, values.dtype, values.shape[1:]


def frequency_table(windows, **columns):
    defaults = {
        "FRQSEL": [1],
        "IF FREQ": [[window.frequencies[0] - windows[0].frequencies[0] for window in windows]],
        "CH WIDTH": np.float32([[window.frequencies[1] - window.frequencies[0] for window in windows]]),
        "SIDEBAND": [[1] * len(windows)],
    }
    return table("AIPS FQ", **(defaults | columns))


def write_uvfits(
    path,
    windows,
    *,
    axes=("COMPLEX", "STOKES", "FREQ", "IF", "RA", "DEC"),
    stokes=(-1, -2, -3, -4),
    hands=(-1, -2),
    suffix="",
    uvw_unit=C,
    antennas=None,
    parameters=(),
    cards=(),
    tables=None,
    number_type=">f4",
    scale=1.0,
    complex_length=3,
):
    """Written byte by byte. `parameters` holds more (name, values), and `scale` is the step of stored numbers."""
    first = windows[0]
    rows, channels, _ = first.data.shape
    array = np.full((rows, len(windows), channels, len(stokes), 3), 7.0)
    for number, window in enumerate(windows):
        for hand, code in enumerate(hands):
            data = window.data[..., hand]
            array[:, number, :, stokes.index(code)] = np.stack([data.real, -data.imag, window.weight[..., hand]], -1)
    array = array[..., :complex_length, None, None]
    held = ["IF", "FREQ", "STOKES", "COMPLEX", "RA", "DEC"]
    lengths = dict(zip(held, array.shape[1:], strict=True))
    order = [*(name for name in held if name not in axes), *reversed(axes)]
    array = (
        array.transpose(0, *(1 + held.index(name) for name in order)).reshape(rows, np.prod(array.shape[1:])) / scale
    )

    days = first.time / 86400 + 2_400_000.5 - 2_458_000
    antennas = antennas or [("BASELINE", 256 * (first.antenna1 + 1) + first.antenna2 + 1)]
    listed = [
        *(
            (name + suffix, -first.uvw[:, n] / uvw_unit, 1e-6 / uvw_unit, 0.0)
            for n, name in enumerate(("UU", "VV", "WW"))
        ),
        ("DATE", np.floor(days) + 2_458_000, 1.0, 2_458_000.0),
        ("DATE", days % 1, 1e-9, 0.0),
        *((name, np.broadcast_to(values, rows), 1.0, 0.0) for name, values in (*antennas, *parameters)),
    ]
    stored = np.column_stack([*((values - zero) / step for _, values, step, zero in listed), array])
    stored = stored.round() if "i" in number_type else stored

    bits = 8 * np.dtype(number_type).itemsize * (1 if "i" in number_type else -1)
    header = fits.Header({"SIMPLE": True, "BITPIX": bits, "NAXIS": len(axes) + 1, "NAXIS1": 0})
    header.update({f"NAXIS{n}": lengths[name] for n, name in enumerate(axes, start=2)})
    header.update(EXTEND=True, GROUPS=True, PCOUNT=len(listed), GCOUNT=rows, BSCALE=scale, OBJECT=FIELD.name)
    width = first.frequencies[1] - first.frequencies[0]
    references = {
        "STOKES": (stokes[0], stokes[1] - stokes[0] if len(stokes) > 1 else 1, 1),
        "FREQ": (first.frequencies[0], width, 1),
        "RA": (FIELD.ra, 1, 1),
        "DEC": (FIELD.dec, 1, 1),
    }
    for n, name in enumerate(axes, start=2):
        value, step, pixel = references.get(name, (1, 1, 1))
        header.update({f"CTYPE{n}": name, f"CRVAL{n}": value, f"CDELT{n}": step, f"CRPIX{n}": pixel})
    for n, (name, _, step, zero) in enumerate(listed, start=1):
        header.update({f"PTYPE{n}": name, f"PSCAL{n}": step, f"PZERO{n}": zero})
    header.update(cards)
    content = header.tostring().encode() + stored.astype(number_type).tobytes()
    path.write_bytes(content + bytes(-len(content) % 2880))
    for hdu in [frequency_table(windows)] if tables is None else tables:
        fits.append(path, hdu.data, hdu.header, verify=False)
    return path
