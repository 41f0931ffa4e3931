"""Takes credentials out of a product's record and a run's events, which many more people read than wrote the spec."""

import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import unquote

from pydantic import JsonValue

HIDDEN = "…"

_EXPRESSION = r"\$\{\{(?:(?!\}\}).)*\}\}"
_SCHEME = r"(?<![\w+])(?!file:)\w[\w+]*://"
_SETTINGS = ("parameters", "with", "arguments", "env")
_SECRET_NAME = re.compile(r"secret|passw(or)?d|token(?![a-z])|api.?key", re.IGNORECASE)
_PARAMETER = re.compile(r"""parameters(?:\.|\[['"])([\w-]+)""")
_SHORTEST = 4  # a shorter text is found in a secret by chance


@cache
def _patterns(character: str) -> list[re.Pattern[str]]:
    """In each, `secret` is what goes. `character` matches what a URL may hold, short of the next one of a chain."""
    part = rf"(?:{_EXPRESSION}|(?!::\w+://|\$\{{\{{){character})"
    user, password = rf"(?:(?![:/@\[]){part})*", rf":(?!\d+[/?#])(?:(?!://){part})*"
    path = rf"(?:(?!\?){part})*"
    return [
        re.compile(pattern, re.IGNORECASE)
        for pattern in (
            rf"https?://(?P<secret>(?:{user}{password}|(?:(?![/?#]){part})*)@)",  # a token may stand for the user
            rf"{_SCHEME}{user}(?P<secret>{password})@",
            rf"{_SCHEME}{path}(?P<secret>\?{part}*)(?<!['\"])",
            rf"\}}\}}{path}(?P<secret>\?[\w-]+={part}*)(?<!['\"])",  # an expression may stand for the URL's start
        )
    ]


def _split(text: str) -> tuple[str, list[str]]:
    """The text without the passwords and query strings of its URLs, and those."""
    found = []

    def cut(match: re.Match[str]) -> str:
        found.append(match["secret"])
        return text[match.start() : match.start("secret")] + text[match.end("secret") : match.end()]

    if "@" in text or "?" in text:
        for pattern in _patterns("." if re.match(rf"(?:\w+::)*{_SCHEME}", text) else r"\S"):
            text = pattern.sub(cut, text)
    return text, found


def without_secrets(text: str) -> str:
    return _split(text)[0]


def scrub(spec: JsonValue, urls: Iterable[str]) -> JsonValue:
    """Also hides the settings that secrets are made from, going by the spec and by the URLs that it came to."""
    evaluated = {secret.strip(":?@") for url in urls for secret in _split(url)[1]}
    known = "\n".join({form for secret in evaluated for form in (secret, unquote(secret))})
    names: set[str] = set()

    def clean(value: JsonValue, *, settings: bool = False) -> JsonValue:
        if isinstance(value, dict):
            return {
                clean_text(key): hide(each)
                if settings and is_secret(key, each)
                else clean(each, settings=key in _SETTINGS)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [clean(each) for each in value]
        return clean_text(value) if isinstance(value, str) else value

    def clean_text(text: str) -> str:
        text, secrets = _split(text)
        names.update(_PARAMETER.findall(" ".join(secrets)))
        for secret in evaluated if "${{" in text else ():  # an expression may put a URL together in any way
            text = text.replace(secret, HIDDEN) if len(secret) >= _SHORTEST else text
        return text

    def is_secret(name: str, value: JsonValue) -> bool:
        if name in names:
            return True
        return isinstance(value, str) and bool(
            _SECRET_NAME.search(name) or (len(value) >= _SHORTEST and value in known)
        )

    def hide(value: JsonValue) -> str:
        names.update(_PARAMETER.findall(str(value)))
        return HIDDEN

    while True:  # one secret setting may name the next
        before, cleaned = len(names), clean(spec)
        if len(names) == before:
            return cleaned
