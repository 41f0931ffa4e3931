"""Checksums of staged and delivered files."""

import hashlib
from typing import BinaryIO

from skerry_model.product import ProductFile

CHUNK = 4 * 1024 * 1024


def measure(path: str, stream: BinaryIO, *, mode: int | None = None, mtime_ns: int | None = None) -> ProductFile:
    """Read the stream to its end, close it, and describe it as the file `path`."""
    digest, size = hashlib.sha256(), 0
    with stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
            size += len(chunk)
    return ProductFile(path=path, size=size, sha256=digest.hexdigest(), mode=mode, mtime_ns=mtime_ns)
