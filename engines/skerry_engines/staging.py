"""The engine that brings an input from a URL into the buffer."""

import hashlib
import json
import re
from pathlib import Path

import fsspec
from fsspec.callbacks import Callback

from skerry_engines.checksums import measure
from skerry_engines.context import Context
from skerry_engines.destinations import open_destination, read_record
from skerry_engines.listing import Entry, list_product, list_url
from skerry_engines.redaction import TransferError, transfer
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE, destination_of

_PRODUCT = re.compile(rf"(?!https?:).+/\d{{8}}T\d{{6}}Z-[0-9a-f]+/[^/]+/{DATA_FOLDER}/?")


def fetch(ctx: Context, url: str) -> dict[str, str | int]:
    """Copy the file at an fsspec URL, or the contents of the folder there, into the output `data`."""
    with transfer("fetch", url):
        fs, entries = _list(url)
        sizes = [entry.size for entry in entries if not entry.is_folder]
        total = None if None in sizes else sum(filter(None, sizes))
        digest = hashlib.sha256()
        done = 0

        def report(size: int | None, value: int) -> None:
            ctx.progress(done + value, size if total is None and len(sizes) == 1 else total)

        for entry in entries:
            target = ctx.outputs["data"] / entry.path
            if entry.is_folder:
                target.mkdir()
                content = None
            else:
                _download(fs, entry, target, Callback(hooks={"progress": report}))
                file = measure(str(entry.path), target.open("rb"))
                if entry.sha256 not in (None, content := file.sha256):
                    raise TransferError(f"'{entry.path}' does not match the checksum with which it was delivered.")
                done += file.size
                ctx.progress(done, total)
            digest.update(json.dumps([str(entry.path), content]).encode())
    ctx.progress(done, done)
    return {"digest": f"sha256:{digest.hexdigest()}", "files": len(sizes), "bytes": done}


def _list(url: str) -> tuple[fsspec.AbstractFileSystem, list[Entry]]:
    """A delivered product is taken by its record, which has the checksums, and the folders that a store forgets."""
    if not _PRODUCT.fullmatch(url):
        return list_url(url)
    if product := read_record(open_destination(destination_of(url))):
        return list_product(url, product)
    raise TransferError(f"there is no {PRODUCT_FILE} beside it, so the product is gone or was never whole.")


def _download(fs: fsspec.AbstractFileSystem, entry: Entry, target: Path, callback: Callback) -> None:
    # Where the disk ignores case, a second name would silently replace the first.
    target.touch(exist_ok=False)
    # Unlike `get`, `get_file` takes glob characters literally. aiohttp holds a body to its Content-Length.
    fs.get_file(entry.source, str(target), callback=callback)
    if entry.size is not None and (size := target.stat().st_size) < entry.size:
        raise TransferError(f"only {size} of the {entry.size} bytes of '{entry.path}' came.")
