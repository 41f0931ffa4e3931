import math

import numpy as np
import pytest
from matplotlib.figure import Figure

from skerry_radio.beam import Beam
from skerry_radio.picture import write_png
from skerry_radio.sky import ARCSEC
from skerry_radio.sky_image import SkyImage
from tests.radio.test_dirty import OBSERVATION


def test_east_is_left_and_north_is_up(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, _: figures.append(figure))
    pixels = np.zeros((64, 64))
    pixels[32 + 10, 32 - 20] = 1
    beam = Beam(8 * ARCSEC, 2 * ARCSEC, math.radians(30))
    write_png(SkyImage(pixels, ARCSEC, OBSERVATION, beam=beam), tmp_path / "a.png", "title", knee=0.1)
    axes = figures[0].axes[0]
    assert axes.images[0].origin == "lower"
    assert axes.images[0].get_extent() == pytest.approx([32.5, -31.5, -32.5, 31.5])
    (ellipse,) = axes.patches
    east, north = ellipse.get_patch_transform().transform((0, 1)) - ellipse.center
    assert (math.hypot(east, north), math.degrees(math.atan2(east, north))) == pytest.approx((4, 30))


@pytest.mark.parametrize("pixels", [np.zeros((1, 1)), -np.ones((3, 3)), np.eye(4) * 1e-30, np.eye(4) * 1e30])
def test_any_image_and_name_can_be_drawn(tmp_path, pixels):
    observation = OBSERVATION.model_copy(update={"telescope": r"$\nothing$"})
    write_png(SkyImage(pixels, ARCSEC, observation), tmp_path / "a.png", r"$\frac$", knee=0)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
