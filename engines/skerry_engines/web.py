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

from aiohttp import ClientRequest, ClientTimeout
from fsspec.asyn import sync
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

from skerry_buffer.entries import TreeEntry, as_tree, check_depth, check_name, join
from skerry_engines.redaction import TransferError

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
            # A server says that this is a folder by a redirect to the same path with a slash.
            if unquote(urlsplit(info.get("url", url)).path) != f"{unquote(parts.path)}/":
                return [_described(TreeEntry("", "file", url), info)]
        entries = list(self._walk(parts._replace(path=f"{parts.path.rstrip('/')}/").geturl()))
        if not entries:
            raise TransferError("it names a folder, but its page links to nothing in that folder.")
        files = [entry for entry in entries if entry.kind == "file"]
        infos = sync(self.loop, self._describe, [file.source for file in files])
        return as_tree([*(entry for entry in entries if entry.kind == "folder"), *map(_described, files, infos)])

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
        """Follows each index page's links into its own folder. fsspec would take the links that sort it for files."""
        waiting = [TreeEntry("", "folder", top)]
        while waiting:
            folder, found = waiting.pop(), dict[str, TreeEntry]()
            check_depth(folder.path)
            page = urlsplit(folder.source)
            for target in _Links(self.cat_file(folder.source, auto_decompress=True)).targets:
                link = urlsplit(urljoin(folder.source, escape(target)))
                parent, _, name = link.path.removesuffix("/").rpartition("/")
                if (link.hostname, unquote(f"{parent}/")) == (page.hostname, unquote(page.path)) and name:
                    check_name(name := unquote(name, errors="surrogateescape"))
                    source = page._replace(path=link.path, query=link.query or page.query).geturl()
                    entry = TreeEntry(join(folder.path, name), "folder" if link.path.endswith("/") else "file", source)
                    found.setdefault(name, entry)
            yield from found.values()
            waiting += [entry for entry in found.values() if entry.kind == "folder"]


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
