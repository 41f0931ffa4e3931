"""The errors with which a user's request is refused."""

from collections.abc import Iterable

from skerry_model.problems import suggest


class Refused(Exception):
    """The request cannot be met. The message says why, and is for the user."""


class NotFound(Refused):
    """The request names something that is not there."""


def unknown(what: str, name: str, known: Iterable[str]) -> NotFound:
    return NotFound(f"there is no {what} {name!r}{suggest(name, known)}")
