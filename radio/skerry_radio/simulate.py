"""An observation of a known sky, for examples and tests."""

from dataclasses import replace
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.formats.measurement_set_writer import write_measurement_set
from skerry_radio.sky import Sky, SkySource
from skerry_radio.store import Array, save_arrays
from skerry_radio.visibilities import Field, Visibilities

FIELD = Field(name="Simulated", ra=60.0, dec=-40.0)
# A radio galaxy (core, jet, two lobes with hot spots) and three background sources. Points lie on 2 arcsec pixels.
SKY = Sky(
    sources=[
        SkySource(flux=1.0),
        SkySource(flux=0.10, east=-20, north=12, width=6),
        SkySource(flux=0.08, east=-38, north=24, width=8),
        SkySource(flux=0.70, east=-68, north=40, width=34),
        SkySource(flux=0.25, east=-84, north=52, width=8),
        SkySource(flux=0.60, east=62, north=-40, width=36),
        SkySource(flux=0.20, east=80, north=-46, width=8),
        SkySource(flux=0.50, east=120, north=100),
        SkySource(flux=0.30, east=-60, north=-124),
        SkySource(flux=0.15, east=-150, north=-30),
    ]
)
ANTENNAS, TIMES, CHANNELS = 21, 36, 32
GAIN_CHANNELS = 8
LATITUDE, LONGITUDE, EARTH_RADIUS = np.radians(-30.7), np.radians(21.4), 6_373_000.0
TRANSIT = 60_310.82866 * 86400  # when FIELD crosses that meridian on 2024-01-01


def observation(
    ctx: Context, noise: float = 0.1, gains: bool = False, interference: int = 0, seed: int = 1
) -> dict[str, Any]:
    """Stage: a Measurement Set in out/observation, and the sky and gains that made it in out/truth."""
    random = np.random.default_rng(seed)
    truth = random_gains(random) if gains else np.ones((CHANNELS, 2, ANTENNAS), complex)
    seen = add_interference(observe(SKY, truth, noise, random), interference, random)
    write_measurement_set(ctx.outputs["observation"] / "simulated.ms", [seen], FIELD, "Skerry", positions())
    if "truth" in ctx.outputs:
        SKY.save(ctx.outputs["truth"])
        save_arrays(ctx.outputs["truth"] / "gains.npz", gains=truth)
    return {"sources": [source.model_dump() for source in SKY.sources]}


def observe(sky: Sky, gains: Array, noise: float, random: np.random.Generator) -> Visibilities:
    """Eight hours at 1.4 GHz. `gains` is (channel, hand, antenna), and `noise` is in Jy for each real number."""
    first, second = np.triu_indices(ANTENNAS, 1)
    hour_angles = np.radians(np.linspace(-60, 60, TIMES))
    layout = _layout()
    uvw = np.concatenate([_project(layout[second] - layout[first], hour_angle) for hour_angle in hour_angles])
    antenna1, antenna2 = np.tile(first, TIMES), np.tile(second, TIMES)
    frequencies = 1.3e9 + 6e6 * np.arange(CHANNELS)
    response = np.moveaxis(gains[..., antenna1] * gains[..., antenna2].conj(), -1, 0)
    data = response * sky.predict(uvw, frequencies)[..., None]
    data += noise * (random.normal(size=data.shape) + 1j * random.normal(size=data.shape))
    return Visibilities(
        window=0,
        channels=np.arange(CHANNELS),
        frequencies=frequencies,
        time=np.repeat(TRANSIT + hour_angles / (2 * np.pi) * 86164.1, len(first)),
        antenna1=antenna1,
        antenna2=antenna2,
        uvw=uvw,
        data=data.astype(np.complex64),
        weight=np.ones(data.shape, np.float32),
    )


def random_gains(random: np.random.Generator) -> Array:
    """Any phase, and amplitudes near 1. They hold for all time, and change every GAIN_CHANNELS channels."""
    shape = (CHANNELS // GAIN_CHANNELS, 2, ANTENNAS)
    gains: Array = random.uniform(0.7, 1.3, shape) * np.exp(2j * np.pi * random.random(shape))
    return gains.repeat(GAIN_CHANNELS, axis=0)


def add_interference(part: Visibilities, bursts: int, random: np.random.Generator) -> Visibilities:
    """Each burst adds 100 Jy to one channel of one row."""
    data = part.data.copy()
    rows, channels = (random.integers(length, size=bursts) for length in data.shape[:2])
    data[rows, channels] += 100 * np.exp(2j * np.pi * random.random((bursts, 1)))
    return replace(part, data=data)


def positions() -> Array:
    """In ITRF."""
    x, y, z = (_layout() + EARTH_RADIUS * np.array([np.cos(LATITUDE), 0, np.sin(LATITUDE)])).T
    equatorial = (x + 1j * y) * np.exp(1j * LONGITUDE)
    return np.column_stack([equatorial.real, equatorial.imag, z])


def _layout() -> Array:
    """A spiral 5 km across, in metres towards the local meridian, the east and the pole."""
    number = np.arange(ANTENNAS)
    place = (40 + 2860 * (number / (ANTENNAS - 1)) ** 1.5) * np.exp(2.4j * number)
    return np.column_stack([-np.sin(LATITUDE) * place.imag, place.real, np.cos(LATITUDE) * place.imag])


def _project(baselines: Array, hour_angle: float) -> Array:
    dec = np.radians(FIELD.dec)
    towards = np.array([np.cos(dec) * np.cos(hour_angle), -np.cos(dec) * np.sin(hour_angle), np.sin(dec)])
    east = np.array([np.sin(hour_angle), np.cos(hour_angle), 0])
    return np.asarray(baselines @ np.column_stack([east, np.cross(towards, east), towards]))
