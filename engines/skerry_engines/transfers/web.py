"""Files and index pages on web servers."""

import asyncio
import gzip
import shutil
import string
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from aiohttp import ClientRequest, ClientResponse, ClientTimeout
from fsspec.asyn import sync
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

from skerry_buffer.entries import TreeEntry, as_tree, check_depth, check_name, join
from skerry_engines.transfers.errors import TransferError

_SILENCE_LIMIT = 300
_AT_ONCE = 4
_GZIP = (".gz", ".tgz", ".svgz")
_SUFFIXES = {
    "gzip": _GZIP,
    "x-gzip": _GZIP,
    "br": (".br",),
    "zstd": (".zst",),
    "deflate": (".zz",),
    "compress": (".z",),
}


class _Request(ClientRequest):
    def __init__(self, method: str, url: URL, **options: Any) -> None:
        """Escapes only what no request line can hold, such as a space in a redirect's target."""
        escaped = quote(str(url), safe=string.punctuation, errors="surrogateescape")
        super().__init__(method, URL(escaped, encoded=True), **options)


OPTIONS = {
    "encoded": True,  # Encoding it afresh would spoil a signed URL.
    "headers": {"Accept-Encoding": "identity"},
    "client_kwargs": {
        "requote_redirect_url": False,
        "request_class": _Request,
        "auto_decompress": False,
        # By default aiohttp ends any download after five minutes.
        "timeout": ClientTimeout(sock_connect=30, sock_read=_SILENCE_LIMIT),
        "trust_env": True,
    },
}


class Web(HTTPFileSystem):  # type: ignore[misc]
    def _raise_not_found_for_status(self, response: ClientResponse, url: str) -> None:
        """fsspec takes any answer below 400 for the file, even a part of it, or a 202 that says to come back later."""
        super()._raise_not_found_for_status(response, url)
        if response.status not in (200, 203) and "Range" not in response.request_info.headers:
            raise TransferError(
                f"the server answered {response.status} {response.reason}, and not with the whole file."
            )

    async def _get_file(self, rpath: str, lpath: str, callback: Callback = DEFAULT_CALLBACK, **_: object) -> None:
        """A Content-Encoding that fits the file's name describes the file. Any other was applied on the way."""
        session = await self.set_session()
        async with session.get(self.encode_url(rpath), **self.kwargs) as response:
            self._raise_not_found_for_status(response, rpath)
            encodings = [each.strip() for each in response.headers.get("Content-Encoding", "").lower().split(",")]
            encodings = [each for each in encodings if each in _SUFFIXES]
            if encodings and unquote(urlsplit(rpath).path).lower().endswith(_SUFFIXES[encodings[0]]):
                del encodings[0]
            if other := next((each for each in encodings if _SUFFIXES[each] != _GZIP), None):
                raise TransferError(f"the server compressed it with {other}, though it was asked not to.")
            callback.set_size(response.content_length)
            with Path(lpath).open("wb") as copy:
                # aiohttp holds a body to its Content-Length.
                async for chunk in response.content.iter_any():
                    callback.relative_update(copy.write(chunk))
        for _encoding in encodings:
            _unpack(Path(lpath))

    def tree(self, url: str) -> list[TreeEntry]:
        """A file's version is None if the server would not describe it."""
        parts = urlsplit(url)
        if parts.path.rpartition("/")[2]:
            (info,) = sync(self.loop, self._describe, [url])
            if not _is_folder(url, info):
                return [_described(TreeEntry("", "file", url), info)]
        if not (entries := list(self._walk(url))):
            raise TransferError("it names a folder, but its page links to nothing in that folder.")
        return as_tree(entries)

    async def _describe(self, urls: list[str]) -> list[dict[str, Any]]:
        turns = asyncio.Semaphore(_AT_ONCE)

        async def describe(url: str) -> dict[str, Any]:
            async with turns:
                with suppress(
                    FileNotFoundError
                ):  # fsspec says this for any error. The download will give the real one.
                    return dict(await self._info(url))
                return {}

        return await asyncio.gather(*map(describe, urls))

    def _walk(self, top: str) -> Iterator[TreeEntry]:
        waiting, seen = [TreeEntry("", "folder", top)], set[str]()
        while waiting:
            found = [each for each in self._links(waiting.pop()) if each.path not in seen]
            seen.update(each.path for each in found)
            files = [each for each in found if each.kind == "file"]
            folders = [each for each in found if each.kind == "folder"]
            for file, info in zip(files, sync(self.loop, self._describe, [each.source for each in files]), strict=True):
                if _is_folder(file.source, info):
                    folders.append(file._replace(kind="folder"))
                else:
                    yield _described(file, info)
            yield from folders
            waiting += folders

    def _links(self, folder: TreeEntry) -> list[TreeEntry]:
        """An index page's links into its own folder. fsspec would take the links that sort it for files."""
        page = urlsplit(folder.source)
        page = page._replace(path=f"{page.path.rstrip('/')}/")
        above, found = unquote(page.path, errors="surrogateescape").split("/")[:-1], dict[str, TreeEntry]()
        for target in _Links(self.cat_file(page.geturl(), auto_decompress=True)).targets:
            link = urlsplit(urljoin(page.geturl(), escape(target)))
            parts = [unquote(each, errors="surrogateescape") for each in link.path.removesuffix("/").split("/")]
            if link.hostname == page.hostname and parts[: len(above)] == above and (names := parts[len(above) :]):
                for name in names:
                    check_name(name)
                check_depth(path := join(folder.path, "/".join(names)))
                source = page._replace(path=link.path, query=link.query or page.query).geturl()
                found.setdefault(path, TreeEntry(path, "folder" if link.path.endswith("/") else "file", source))
        return list(found.values())


def _is_folder(url: str, info: dict[str, Any]) -> bool:
    """A server says so by a redirect to the same path with a slash."""
    return bool(unquote(urlsplit(info.get("url", url)).path) == f"{unquote(urlsplit(url).path)}/")


def escape(url: str) -> str:
    """Escape spaces and accents, and leave alone what is escaped already."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")


def _described(file: TreeEntry, info: dict[str, Any]) -> TreeEntry:
    if not info:
        return file
    with suppress(KeyError, ValueError):
        file = file._replace(mtime_ns=int(parsedate_to_datetime(info["Last-Modified"]).timestamp()) * 10**9)
    # Some servers answer every HEAD with a length of 0.
    return file._replace(size=info.get("size") or None, version=info.get("ETag", ""))


def _unpack(path: Path) -> None:
    """Unlike aiohttp, gzip notices a stream that is cut short."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as plain, gzip.open(path) as packed:
        shutil.copyfileobj(packed, plain)
    shutil.copymode(path, plain.name)
    Path(plain.name).replace(path)


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if tag == "a" and name == "href" and value]
