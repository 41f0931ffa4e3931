"""Failures to fetch or deliver data, with messages that show no password or query string."""

from collections.abc import Iterator
from contextlib import contextmanager

from skerry_buffer import BufferFault
from skerry_buffer.entries import printable
from skerry_engines.errors import EngineError
from skerry_engines.scrubbing import scrub_error


class TransferError(EngineError):
    """Data could not be fetched or delivered."""


@contextmanager
def transfer(verb: str, url: str) -> Iterator[None]:
    """Turn any failure into one that is safe to show. The original is dropped, since libraries quote the whole URL."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, EngineError | BufferFault) else f"{type(error).__name__}: {error}"
        raise TransferError(printable(f"Cannot {verb} {scrub_error(url, url)}: {scrub_error(reason, url)}")) from None
