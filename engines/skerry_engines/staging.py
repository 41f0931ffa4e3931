"""The engine that brings an input from a URL into the buffer."""

import hashlib
import json
from pathlib import Path

import fsspec
from fsspec.callbacks import Callback

from skerry_buffer.entries import TreeEntry, by_path, printable
from skerry_buffer.products import check_content, checksum
from skerry_buffer.scanning import SourceChanged
from skerry_buffer.sources import unchanged, until_unchanged
from skerry_buffer.writing import empty_folder, set_attributes, write_tree
from skerry_engines.context import Context
from skerry_engines.transfers.errors import TransferError, transfer
from skerry_engines.transfers.listing import innermost, list_url, open_source

Result = dict[str, str | int]


def fetch(ctx: Context, url: str) -> Result:
    """Copy the file at an fsspec URL, or the contents of the folder there, into the output `data`."""
    results: list[Result | None] = [None]

    def look() -> list[TreeEntry]:
        """What can change is the end of a chain: an archive's table never shows it."""
        return list_url(*open_source(innermost(url)))

    def once() -> Result:
        empty_folder(ctx.outputs["data"])
        tree, earlier, result = look(), results[-1], None
        try:
            with unchanged(tree, lambda: _or_as_before(look(), tree)):
                fs, path = open_source(url)
                result = _copy(ctx, fs, tree if url == innermost(url) else list_url(fs, path))
        except SourceChanged:
            results.append(result)
            # Some servers give every answer a new time or ETag. Two readings that agree are of one state.
            if result is None or result != earlier:
                raise
        assert result
        return result

    with transfer("fetch", url):
        return until_unchanged(once)


def _or_as_before(tree: list[TreeEntry], before: list[TreeEntry]) -> list[TreeEntry]:
    """A web server may no longer describe a file that it has sent, as when a signed URL has expired."""
    known = by_path(before)
    return [known.get(each.path, each) if (each.kind, each.version) == ("file", None) else each for each in tree]


def _copy(ctx: Context, fs: fsspec.AbstractFileSystem, tree: list[TreeEntry]) -> Result:
    sizes = [entry.size for entry in tree if entry.kind == "file"]
    total = None if None in sizes else sum(filter(None, sizes))
    checksums, done = {}, 0

    def report(size: int | None, value: int) -> None:
        ctx.progress(done + value, size if total is None and len(sizes) == 1 else total)

    def download(file: TreeEntry, path: str) -> None:
        nonlocal done
        # Where the disk ignores case, a second name would silently replace the first.
        Path(path).touch(exist_ok=False)
        # Unlike `get`, `get_file` takes glob characters literally.
        fs.get_file(file.source, path, callback=Callback(hooks={"progress": report}))
        checksums[file.path], size = checksum(path), Path(path).stat().st_size
        check_content(file, checksums[file.path])
        if file.size not in (None, size):
            raise TransferError(
                f"{size:,} bytes of '{printable(file.path)}' came, but it was listed with {file.size:,}."
            )
        set_attributes(path, file)
        done += size
        ctx.progress(done, total)

    write_tree(ctx.outputs["data"], tree, download)
    ctx.progress(done, done)
    digest = hashlib.sha256()
    for entry in tree[1:]:
        digest.update(json.dumps([entry.path, [entry.target] if entry.target else checksums.get(entry.path)]).encode())
    return {"digest": f"sha256:{digest.hexdigest()}", "files": len(sizes), "bytes": done}
