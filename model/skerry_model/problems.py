"""What is wrong with a block, and where."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: FieldPath
    message: str
    file: str = ""
    line: int = 0

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).lstrip(".")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file or self.field
        return f"{place}: {self.message}"


class Invalid(Exception):
    """A block cannot run. Holds every problem found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


def suggest(name: str, known: Iterable[str], *, as_sentence: bool = False) -> str:
    """The end of a message about an unknown name: the closest known name, or else a short list of them all.

    With `as_sentence`, it is a sentence to follow a full stop, and is empty if no name is close.
    """
    choices = {choice.lower(): choice for choice in sorted(known)}
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        return f"{' Did' if as_sentence else '; did'} you mean {choices[close[0]]!r}?"
    return f"; choose from {', '.join(choices.values())}" if 0 < len(choices) <= 12 and not as_sentence else ""
