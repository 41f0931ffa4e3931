"""Keeps the passwords and query strings of URLs out of errors and logs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from skerry_buffer import BufferFault
from skerry_buffer.entries import printable
from skerry_engines.errors import EngineError


class TransferError(EngineError):
    """Data could not be fetched or delivered."""


@contextmanager
def transfer(verb: str, url: str) -> Iterator[None]:
    """Turn any failure into one that is safe to show. The original is dropped, since libraries quote the whole URL."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, EngineError | BufferFault) else f"{type(error).__name__}: {error}"
        raise TransferError(printable(f"Cannot {verb} {_redact(url, url)}: {_redact(reason, url)}")) from None


def _redact(text: str, url: str) -> str:
    passwords = re.findall(r"://[^:/@]*:((?:(?!::\w+://).)+)@", url)
    queries = re.findall(r"\?((?:(?!::\w+://).)+)", url)
    # A parser that chokes on a password's punctuation quotes only a piece of it.
    pieces = [piece for password in passwords for piece in re.split(r"\W", password)]
    secrets = {form for secret in (*passwords, *queries, *pieces) for form in (secret, unquote(secret)) if form}
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "…", text)
    # A redirect leads to URLs with secrets of their own.
    return re.sub(r"\?[^\s'\"]*[^\s'\":]", "", re.sub(r"(?<=://)[^/\s]*@", "", text))
