"""Failures that the runtime itself finds."""

from collections.abc import Iterable

from skerry_model.problems import suggest


class EngineError(Exception):
    """The stage and its function do not fit, or the function broke one of the runtime's rules."""


class UnknownName(EngineError, KeyError):
    """The stage has no input, output or queue of that name."""

    def __str__(self) -> str:
        # A KeyError would put it in quotes.
        return str(self.args[0])


def unknown_name(what: str, name: str, known: Iterable[str]) -> UnknownName:
    names = sorted(known)
    listing = f"Its {what}s are: {', '.join(names)}." if names else f"It has no {what}s."
    return UnknownName(f"This stage has no {what} '{name}'. {listing}{suggest(str(name), names, as_sentence=True)}")
