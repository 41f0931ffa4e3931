"""What lies at a URL that is to be staged."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from html.parser import HTMLParser
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import fsspec
from fsspec.archive import AbstractArchiveFileSystem

from skerry_engines.redaction import TransferError
from skerry_model.product import Product

_WEB = re.compile(r"https?://")
_SILENCE_LIMIT = 300


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    """Where it goes, below the folder that is staged into."""
    source: str
    is_folder: bool = False
    size: int | None = None
    sha256: str | None = None


def list_url(url: str) -> tuple[fsspec.AbstractFileSystem, list[Entry]]:
    """The file that the URL names, or all that its folder holds, with each folder before its contents."""
    fs, path = _open(url)
    if isinstance(fs, AbstractArchiveFileSystem):
        entries = _list_archive(fs, PurePosixPath(path.lstrip("/")))
    else:
        entries = _list_web(fs, path) if _WEB.match(path) else _list_store(fs, path)
    return fs, sorted(entries, key=lambda entry: entry.path.parts)


def list_product(url: str, product: Product) -> tuple[fsspec.AbstractFileSystem, list[Entry]]:
    """Like `list_url`, for the data folder of a product with this record."""
    fs, root = _open(url.rstrip("/"))

    def inside(path: str) -> PurePosixPath:
        return reduce(_child, path.split("/"), PurePosixPath())

    files = [Entry(inside(f.path), f"{root}/{f.path}", size=f.size, sha256=f.sha256) for f in product.files]
    innermost = {*map(inside, product.empty_folders), *(file.path.parent for file in files)}
    folders = {folder for path in innermost for folder in (path, *path.parents) if folder.parts}
    entries = files + [Entry(folder, f"{root}/{folder}", is_folder=True) for folder in folders]
    return fs, sorted(entries, key=lambda entry: entry.path.parts)


def _open(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    # HTTP ends a chain, so any "::" after its start is part of an address or a query.
    web = re.search(r"(?:^|::)(https?)://", url)
    if not web:
        fs, path = fsspec.url_to_fs(url)
        return fs, path

    from aiohttp import ClientTimeout

    options = {
        "encoded": True,  # Encoding it afresh would spoil a signed URL.
        "headers": {"Accept-Encoding": "identity"},
        # By default aiohttp ends any download after five minutes.
        "client_kwargs": {"timeout": ClientTimeout(sock_connect=30, sock_read=_SILENCE_LIMIT), "trust_env": True},
    }
    chain, address = url[: web.start(1)], _escape(url[web.start(1) :])
    if not chain:
        return fsspec.filesystem("http", **options), address
    fs, path = fsspec.url_to_fs(chain + address, **{web[1]: options})
    return fs, path


def _escape(url: str) -> str:
    """Escape spaces and accents, and leave alone what is escaped already."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")


def _child(folder: PurePosixPath, name: str) -> PurePosixPath:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise TransferError(f"it lists {name!r}, which is not a name within its folder.")
    return folder / name


def _list_archive(fs: AbstractArchiveFileSystem, root: PurePosixPath) -> list[Entry]:
    """Read the archive's own table. fsspec's listing passes over names such as "./a", "/a" and "a//b"."""
    fs.ls("")  # fills the table
    table = {
        reduce(_child, PurePosixPath(name).parts, PurePosixPath()): (name, info) for name, info in fs.dir_cache.items()
    }
    if root.parts and root not in table:
        raise TransferError(f"the archive holds no '{root}'.")
    if root.parts and table[root][1]["type"] != "directory":
        return [_stored_file(PurePosixPath(root.name), *table[root])]
    inside = {path.relative_to(root): member for path, member in table.items() if root in path.parents}
    return [
        Entry(path, name, is_folder=True) if info["type"] == "directory" else _stored_file(path, name, info)
        for path, (name, info) in inside.items()
    ]


def _list_store(fs: fsspec.AbstractFileSystem, path: str) -> list[Entry]:
    info = fs.info(path) if path else {"type": "directory"}
    if info["type"] == "directory":
        return list(_walk_store(fs, path, PurePosixPath()))
    return [_stored_file(_child(PurePosixPath(), path.rpartition("/")[2]), path, info)]


def _walk_store(fs: fsspec.AbstractFileSystem, source: str, folder: PurePosixPath) -> Iterator[Entry]:
    # fsspec's own walk passes over a folder that it cannot read.
    for info in fs.ls(source, detail=True):
        name = info["name"].rstrip("/")
        if name and name == source.rstrip("/"):
            continue  # An object store lists a folder's own marker.
        path = _child(folder, name.rpartition("/")[2])
        if info["type"] == "directory":
            yield Entry(path, name, is_folder=True)
            yield from _walk_store(fs, name, path)
        else:
            yield _stored_file(path, name, info)


def _stored_file(path: PurePosixPath, source: str, info: dict[str, Any]) -> Entry:
    if info["type"] not in ("file", "link"):
        raise TransferError(f"'{path}' is neither a file nor a folder.")
    return Entry(path, source, size=info.get("size") if info["type"] == "file" else None)


def _list_web(fs: fsspec.AbstractFileSystem, url: str) -> list[Entry]:
    parts = urlsplit(url)
    if parts.path.rpartition("/")[2] and not _gains_slash(fs, url):
        return [Entry(_child(PurePosixPath(), unquote(parts.path).rpartition("/")[2]), url)]
    entries = list(_walk_web(fs, parts._replace(path=f"{parts.path.rstrip('/')}/").geturl(), PurePosixPath()))
    if not entries:
        raise TransferError("it names a folder, but its page links to nothing in that folder.")
    return entries


def _gains_slash(fs: fsspec.AbstractFileSystem, url: str) -> bool:
    """Whether the server redirects the URL to itself with a slash, which is how it says that this is a folder."""
    with suppress(FileNotFoundError):  # fsspec says this for any error. The download will give the real one.
        return bool(unquote(urlsplit(fs.info(url).get("url", url)).path) == f"{unquote(urlsplit(url).path)}/")
    return False


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if tag == "a" and name == "href" and value]


def _walk_web(fs: fsspec.AbstractFileSystem, url: str, folder: PurePosixPath) -> Iterator[Entry]:
    """Follow an index page's links into its own folder. fsspec's listing would take links to sort it for files."""
    page = urlsplit(url)
    found: dict[PurePosixPath, Entry] = {}
    for target in _Links(fs.cat_file(url)).targets:
        link = urlsplit(urljoin(url, _escape(target)))
        parent, _, name = link.path.removesuffix("/").rpartition("/")
        if (link.hostname, unquote(f"{parent}/")) == (page.hostname, unquote(page.path)) and name:
            source = page._replace(path=link.path, query=link.query or page.query).geturl()
            path = _child(folder, unquote(name))
            found.setdefault(path, Entry(path, source, is_folder=link.path.endswith("/")))
    for entry in found.values():
        yield entry
        if entry.is_folder:
            yield from _walk_web(fs, entry.source, entry.path)
