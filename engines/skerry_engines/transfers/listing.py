"""Lists the files at a URL that is to be staged."""

import re
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import fsspec
from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.cached import CachingFileSystem
from fsspec.implementations.local import LocalFileSystem

from skerry_buffer.entries import (
    TreeEntry,
    as_text,
    as_tree,
    by_path,
    check_depth,
    in_folder,
    join,
    replace_outside_links,
    subtree,
)
from skerry_buffer.products import Delivered, enclosing_product, is_delivery, parse_record, product_tree, with_checksums
from skerry_buffer.sources import list_source
from skerry_engines.transfers.archives import list_archive
from skerry_engines.transfers.stores import open_url, scan_store
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT

# HTTP ends a chain, so any "::" after its start is part of an address or a query.
_WEB = re.compile(r"(?:^|::)(https?)://")


def open_source(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Every part of a chain is opened afresh, so that none remembers what an earlier reading saw."""
    found, fresh = _WEB.search(url), {"skip_instance_cache": True}
    chain = url[: found.start(1)] if found else url
    options = {protocol: dict(fresh) for protocol in re.findall(r"(?:^|::)(\w+)(?=://|::)", chain)}
    if not found:
        return open_url(url, **options) if "::" in url else open_url(url, **fresh)

    from skerry_engines.transfers import web

    address = web.escape(url[found.start(1) :])
    if not chain:
        return web.Web(**web.OPTIONS), address
    fsspec.register_implementation(found[1], web.Web, clobber=True)
    return open_url(chain + address, **options, **{found[1]: web.OPTIONS})


def innermost(url: str) -> str:
    """The last URL of a chain, which is where the bytes are stored."""
    return url[found.start(1) :] if (found := _WEB.search(url)) else url.rpartition("::")[2]


def list_url(fs: fsspec.AbstractFileSystem, path: str) -> list[TreeEntry]:
    """The tree of the folder at the path, or one that holds only the file there. A product comes by its record."""
    while isinstance(fs, CachingFileSystem):
        fs = fs.fs
    if isinstance(fs, LocalFileSystem):
        return in_folder(list_source(Path(path)), as_text(Path(path).name))
    if isinstance(fs, AbstractArchiveFileSystem):
        whole = with_checksums(as_tree(list_archive(fs).values()), fs.cat_file, exact=False)
        return in_folder(subtree(by_path(whole), path.strip("/")), path.rpartition("/")[2])
    if _WEB.match(path):
        return in_folder(_list_web(fs, path), unquote(urlsplit(path).path).rpartition("/")[2])
    return in_folder(_list_store(fs, path), path.rpartition("/")[2])


def _list_store(fs: fsspec.AbstractFileSystem, path: str, links: tuple[str, ...] = ()) -> list[TreeEntry]:
    def list_at(source: str) -> list[TreeEntry] | None:
        try:
            return scan_store(fs, source)
        except FileNotFoundError:
            return []
        except PermissionError:  # the right to read is enough
            return None

    if found := enclosing_product(path, lambda folder: _record(fs, folder, f"{folder}/{PRODUCT_FILE}")):
        delivered, data, inside = found
        return product_tree(delivered.table, inside, partial(join, data), list_at, exact=False)
    check_depth("/".join(links))
    entries = with_checksums(scan_store(fs, path), fs.cat_file, exact=False)
    return replace_outside_links(entries, lambda link: _list_store(fs, link.source, (*links, link.path)))


def _list_web(fs: fsspec.AbstractFileSystem, url: str) -> list[TreeEntry]:
    parts = urlsplit(url)

    def address(path: str) -> str:
        return parts._replace(path=quote(path)).geturl()

    def record_in(folder: str) -> Delivered | None:
        # A URL with a query may be signed for this one path.
        asked = is_delivery(folder) and not parts.query
        return _record(fs, folder, address(f"{folder}/{PRODUCT_FILE}")) if asked else None

    if found := enclosing_product(unquote(parts.path), record_in):
        delivered, data, inside = found
        return product_tree(
            delivered.table, inside, lambda path: address(join(data, path)), lambda _: None, exact=False
        )
    return with_checksums(fs.tree(url), partial(fs.cat_file, auto_decompress=True), exact=False)


def _record(fs: fsspec.AbstractFileSystem, folder: str, source: str) -> Delivered | None:
    content, required = None, is_delivery(folder)
    try:
        if _WEB.match(source):
            content = fs.cat_file(source, auto_decompress=True)
        elif (info := fs.info(source))["type"] == "file" and (info["size"] or 0) <= RECORD_LIMIT:
            content = fs.cat_file(source)
    except FileNotFoundError:
        pass
    except OSError:  # one may be allowed to read a folder and not the one above it
        if required:
            raise
    return parse_record(content, required=required)
