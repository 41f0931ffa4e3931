"""Previews products' files. A file is selected by its index in the catalogue, and is sent only inside JSON."""

import base64
import io
import threading
from pathlib import Path, PurePosixPath
from typing import Literal

from skerry_buffer.entries import as_name
from skerry_buffer.files import remove_tree
from skerry_client import Client, NotFound, Refused
from skerry_model.api import CatalogueEntry
from skerry_model.product import ProductFile

PRODUCT_BYTES = 512 * 1024 * 1024
IMAGE_BYTES = 16 * 1024 * 1024
TEXT_BYTES = 64 * 1024
_SIDE = 1024  # pixels
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}


def kind_of(file: ProductFile) -> Literal["image", "fits", "text"]:
    suffix = PurePosixPath(file.path).suffix.lower()
    return "image" if suffix in _IMAGES else "fits" if suffix in (".fits", ".fit") else "text"


class Previews:
    """Holds a verified copy of the product that was last looked at."""

    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder / "copy"
        self._held: tuple[str, Path] | None = None
        self._lock = threading.Lock()

    def of(self, product: CatalogueEntry, number: int) -> dict[str, str | bool]:
        if number >= len(product.files):
            raise NotFound(f"{product.name} has no file number {number}")
        file = product.files[number]
        kind = kind_of(file)
        if product.size > PRODUCT_BYTES or (kind == "image" and file.size > IMAGE_BYTES):
            raise Refused(f"it is too large to preview; use `skerry download {product.block} {product.name}`")
        with self._lock:
            path = self._copy(product) / as_name(file.path)
            if kind == "fits":
                return _image("png", _fits_as_png(path))
            if kind == "image":
                return _image(_IMAGES[path.suffix.lower()], path.read_bytes())
            with path.open("rb") as opened:
                return {"text": opened.read(TEXT_BYTES).decode(errors="replace"), "cut": file.size > TEXT_BYTES}

    def _copy(self, product: CatalogueEntry) -> Path:
        if self._held is None or self._held[0] != product.location:
            self._held = None
            remove_tree(self._folder)
            places = self._client.download(product.block, product.name, self._folder, delivery=product.delivery)
            self._held = product.location, places[product.name]
        return self._held[1]


def _image(subtype: str, content: bytes) -> dict[str, str | bool]:
    # A `data:` URL has an origin of its own, even if the user opens it in a tab.
    return {"image": f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"}


def _fits_as_png(path: Path) -> bytes:
    """The first plane, with its first row at the bottom, on an asinh scale that shows faint sources beside bright."""
    try:
        import numpy as np
        from astropy.io import fits
        from PIL import Image
    except ImportError:
        raise Refused("previews of FITS files need `pip install 'skerry[radio]'`") from None
    try:
        with fits.open(path) as units:
            data = next(unit.data for unit in units if unit.is_image and len(unit.shape) >= 2 and unit.size)
            plane = np.array(data[(0,) * (data.ndim - 2)], dtype=float)
        low, middle, high = np.percentile(plane[np.isfinite(plane)], [1, 90, 100])
    except (OSError, TypeError, ValueError, IndexError, StopIteration):
        raise Refused(f"{path.name} holds no image that can be read") from None
    scaled = np.arcsinh((np.nan_to_num(plane, nan=low).clip(low, high) - low) / (3 * (middle - low) or high - low or 1))
    image = Image.fromarray((255 * scaled / (scaled.max() or 1)).astype(np.uint8)[::-1])
    image.thumbnail((_SIDE, _SIDE))
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
