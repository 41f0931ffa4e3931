"""A PNG of an image, with axes, a colour bar and the beam."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skerry_radio.angles import natural_unit
from skerry_radio.beam import Beam
from skerry_radio.sky_image import SkyImage
from skerry_radio.store import Array

SIDE, LEFT, TOP, RIGHT, BOTTOM = 768, 78, 56, 130, 66
PAPER, INK = (16, 16, 24), (225, 225, 232)
COLOURS = np.array(
    [(2, 2, 12), (30, 16, 78), (104, 26, 116), (184, 52, 92), (238, 112, 44), (250, 192, 66), (255, 253, 224)]
)


class Stretch:
    """Linear up to `knee` and logarithmic beyond, so that faint structure shows beside a bright source."""

    def __init__(self, pixels: Array, knee: float) -> None:
        self.high = float(np.abs(pixels).max()) or 1.0
        self.knee = min(max(knee, self.high * 1e-4), self.high)
        self.low = min(0.0, max(float(pixels.min()), -self.knee / 2))

    def __call__(self, values: Array | float) -> Array:
        low, high = np.arcsinh(self.low / self.knee), np.arcsinh(self.high / self.knee)
        return np.asarray(np.clip((np.arcsinh(np.divide(values, self.knee)) - low) / (high - low), 0, 1))


def write_png(image: SkyImage, path: Path, title: str, knee: float) -> None:
    """`knee` is the brightness, in the image's unit, at which the colour scale turns logarithmic."""
    stretch = Stretch(image.pixels, knee)
    levels = Image.fromarray(stretch(image.pixels[::-1]).astype(np.float32))
    canvas = Image.new("RGB", (LEFT + SIDE + RIGHT, TOP + SIDE + BOTTOM), PAPER)
    canvas.paste(_colour(np.asarray(levels.resize((SIDE, SIDE), Image.Resampling.BICUBIC))), (LEFT, TOP))
    draw = ImageDraw.Draw(canvas)
    observation = image.observation
    _text(draw, LEFT, TOP - 18, f"{observation.field.name}  {title}", "ls", size=22)
    _text(draw, LEFT + SIDE, TOP - 18, f"{observation.telescope}  {observation.frequency / 1e9:.4g} GHz", "rs")
    _axes(canvas, image)
    _colour_bar(canvas, stretch, image.unit)
    if image.beam:
        _beam(draw, image.beam, SIDE / (len(image.pixels) * image.cell))
    canvas.save(path)


def _colour(levels: Array) -> Image.Image:
    stops = np.linspace(0, 1, len(COLOURS))
    return Image.fromarray(np.dstack([np.interp(levels, stops, primary) for primary in COLOURS.T]).astype(np.uint8))


def _text(draw: ImageDraw.ImageDraw, x: float, y: float, text: str, anchor: str, size: int = 15) -> None:
    draw.text((x, y), " ".join(text.splitlines()), INK, ImageFont.load_default(size), anchor)


def _axes(canvas: Image.Image, image: SkyImage) -> None:
    draw, size = ImageDraw.Draw(canvas), len(image.pixels)
    name, unit = natural_unit(size * image.cell / 4)
    reach = (size - 1) // 2 * image.cell / unit
    decade = 10.0 ** math.floor(math.log10(reach or 1))
    step = next(decade * factor for factor in (0.5, 1, 2, 5) if reach / (decade * factor) < 5)
    draw.rectangle((LEFT - 1, TOP - 1, LEFT + SIDE, TOP + SIDE), outline=INK)
    for tick in range(-int(reach / step), int(reach / step) + 1):
        along = (size // 2 + 0.5 + tick * step * unit / image.cell) * SIDE / size
        x, y = LEFT + along, TOP + SIDE - along
        draw.line((x, TOP + SIDE, x, TOP + SIDE + 6), INK)
        draw.line((LEFT - 6, y, LEFT, y), INK)
        _text(draw, x, TOP + SIDE + 11, f"{-tick * step:g}", "mt")
        _text(draw, LEFT - 10, y, f"{tick * step:g}", "rm")
    _text(draw, LEFT + SIDE / 2, TOP + SIDE + 38, f"East of the phase centre ({name})", "mt")
    label = Image.new("RGB", (SIDE, 24), PAPER)
    _text(ImageDraw.Draw(label), SIDE / 2, 12, f"North of the phase centre ({name})", "mm")
    canvas.paste(label.rotate(90, expand=True), (8, TOP))


def _colour_bar(canvas: Image.Image, stretch: Stretch, unit: str) -> None:
    draw, left = ImageDraw.Draw(canvas), LEFT + SIDE + 20
    canvas.paste(_colour(np.linspace(1, 0, SIDE)[:, None].repeat(20, axis=1)), (left, TOP))
    _text(draw, left, TOP + SIDE + 11, unit, "lt")
    top = math.floor(math.log10(stretch.high))
    marks = [factor * 10.0**power for power in range(top - 4, top + 1) for factor in (1, 2, 5)]
    last = math.inf
    for value in [0.0, *(mark for mark in marks if mark <= stretch.high)]:
        y = TOP + (1 - float(stretch(value))) * (SIDE - 1)
        if last - y > 40:
            draw.line((left + 20, y, left + 26, y), INK)
            _text(draw, left + 30, y, f"{value:g}", "lm")
            last = y


def _beam(draw: ImageDraw.ImageDraw, beam: Beam, dots_per_radian: float) -> None:
    turn = np.linspace(0, 2 * np.pi, 60)
    # As north + i east, so that multiplying turns it through the position angle.
    outline = (beam.major * np.cos(turn) + 1j * beam.minor * np.sin(turn)) * np.exp(1j * beam.angle)
    outline *= dots_per_radian / 2
    margin = 16 + np.abs(outline).max()
    if margin < SIDE / 4:
        draw.polygon([(LEFT + margin - dot.imag, TOP + SIDE - margin - dot.real) for dot in outline], INK)
