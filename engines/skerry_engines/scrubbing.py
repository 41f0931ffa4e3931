"""Finds credentials in records, which many more people read than wrote the spec, and removes or encrypts them."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from urllib.parse import unquote

from pydantic import JsonValue

from skerry_engines.encryption import ENCRYPTED, dump

HIDDEN = "…"

_EXPRESSION = r"\$\{\{(?:(?!\}\}).)*\}\}"
_SCHEME = r"(?<![\w+])(?!file:)\w[\w+]*://"
_SETTINGS = ("parameters", "with", "arguments", "env")
_SECRET_NAME = re.compile(r"secret|passw(or)?d|token(?![a-z])|api.?key", re.IGNORECASE)
_PARAMETER = re.compile(r"""parameters(?:\.|\[['"])([\w-]+)""")
_SECRET_WORDS = (b"secret", b"passw", b"token", b"apikey", b"api_key", b"api-key")  # a quick test for _SECRET_NAME
_SECRET_IN_QUERY = re.compile(
    rf"(?<=[?&])[\w.-]*(?:secret|pass|pwd|token|key|sig|auth|credential)[\w.-]*=((?:{_EXPRESSION}|[^&])+)",
    re.IGNORECASE,
)
_FIELD = re.compile(r"""(?:\.|\[['"])([\w-]+)""")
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


def _replace(text: str, replacement: Callable[[str], str]) -> str:
    """Replaces the passwords and query strings of its URLs, each with its `:`, `@` or `?`."""

    def replace(match: re.Match[str]) -> str:
        before, after = (
            match.string[match.start() : match.start("secret")],
            match.string[match.end("secret") : match.end()],
        )
        return before + replacement(match["secret"]) + after

    if "@" in text or "?" in text:
        for pattern in _patterns("." if re.match(rf"(?:\w+::)*{_SCHEME}", text) else r"\S"):
            text = pattern.sub(replace, text)
    return text


def _split(text: str) -> tuple[str, list[str]]:
    """The text without the passwords and query strings of its URLs, and those."""
    found = []

    def cut(secret: str) -> str:
        found.append(secret)
        return ""

    return _replace(text, cut), found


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


def encrypt_secrets(record: bytes, encrypt: Callable[[JsonValue], str]) -> bytes:
    """In JSON: URLs' passwords and signatures, the settings that go into those, and settings with a secret's name."""
    lower = record.lower()
    if not (b"://" in record and (b"@" in record or b"?" in record)) and not any(map(lower.count, _SECRET_WORDS)):
        return record
    names: set[str] = set()

    def walk(value: JsonValue, *, setting: bool = False, secret: bool = False) -> JsonValue:
        if isinstance(value, dict):
            return {
                in_text(key): walk(
                    each,
                    setting=setting or key in (*_SETTINGS, "items", "result"),
                    secret=secret or (setting and (key in names or is_named_secret(key, each))),
                )
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [walk(each, setting=setting, secret=secret) for each in value]
        if isinstance(value, str):
            return literals(value) if secret else in_text(value)
        return encrypt(value) if secret and type(value) is int else value

    def is_named_secret(name: str, value: JsonValue) -> bool:
        return isinstance(value, str) and value != HIDDEN and bool(_SECRET_NAME.search(name))

    def in_text(text: str) -> str:
        if "${{" in text:  # an expression may put a URL together in any way
            names.update(_FIELD.findall(text.partition("://")[2].rpartition("@")[0]))
        return _replace(text, in_url)

    def in_url(secret: str) -> str:
        if secret.startswith("?"):
            return _SECRET_IN_QUERY.sub(lambda pair: pair[0].removesuffix(pair[1]) + literals(pair[1]), secret)
        password = secret.strip(":@")
        return secret.replace(password, literals(password), 1)

    def literals(text: str) -> str:
        """Expressions stay, so that the spec can still be compiled without the key."""
        pieces, at = [], 0
        for kept in re.finditer(rf"{_EXPRESSION}|{ENCRYPTED.pattern}|\Z", text):
            names.update(_FIELD.findall(kept[0]))
            literal = text[at : kept.start()]
            pieces += [literal and encrypt(literal), kept[0]]
            at = kept.end()
        return "".join(pieces)

    plain = json.loads(record)
    while True:  # one secret setting may name the next
        before, encrypted = len(names), walk(plain)
        if len(names) == before:
            return record if encrypted == plain else dump(encrypted)


def has_secrets(record: bytes) -> bool:
    return encrypt_secrets(record, lambda _: HIDDEN) != record
