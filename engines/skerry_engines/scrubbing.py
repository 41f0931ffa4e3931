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
_HOLD_USERS_VALUES = (*_SETTINGS, "items", "result", "paths")
_SECRET_NAME = re.compile(r"secret|passw(or)?d|token(?![a-z])|api.?key", re.IGNORECASE)
_PARAMETER = re.compile(r"""parameters(?:\.|\[['"])([\w-]+)""")
_SECRET_WORDS = (b"secret", b"passw", b"token", b"apikey", b"api_key", b"api-key")  # a quick test for _SECRET_NAME
_SECRET_IN_QUERY = re.compile(
    r"(?<=[?&])[\w.-]{0,40}(?:secret|pass|pwd|token|key|sig|auth|credential)[\w.-]{0,40}="
    rf"((?:{_EXPRESSION}|[^&])+)",
    re.IGNORECASE,
)
_FIELD = re.compile(r"""(?:\.|\[['"])([\w-]+)""")
_WHOLE_ITEM = re.compile(r"\bitem\b(?![.\[])")
_SHORTEST = 4  # a shorter text is found in a secret by chance


@cache
def _patterns(character: str) -> list[re.Pattern[str]]:
    """In each, `secret` is what goes. `character` matches what a URL may hold, short of the next one of a chain."""
    part = rf"(?:{_EXPRESSION}|(?!::\w+://|\$\{{\{{){character})"
    user, password = rf"(?:(?![:/@\[]){part})*", rf":(?!\d+[/?#])(?:(?!://){part})*"
    path = rf"(?:(?!\?|://|\}}\}}){part})*"  # it ends where the next match could start, which keeps the search linear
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


def _in_credentials(text: str) -> str:
    """All that may end up before a URL's `@`, since an expression may put a URL together in any way."""
    return text.partition("://")[2].rpartition("@")[0] if "${{" in text else ""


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
                if (settings or key == "forEach") and is_secret(key, each)
                else clean(each, settings=key in _SETTINGS)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [clean(each) for each in value]
        return clean_text(value) if isinstance(value, str) else value

    def clean_text(text: str) -> str:
        names.update(_PARAMETER.findall(credentials := _in_credentials(text)))
        text, secrets = _split(text)
        names.update(_PARAMETER.findall(" ".join(secrets)))
        names.update(["forEach"] if _WHOLE_ITEM.search(credentials) else ())
        for secret in evaluated if "${{" in text else ():  # an expression may put a URL together in any way
            text = text.replace(secret, HIDDEN) if len(secret) >= _SHORTEST else text
        return text

    def is_secret(name: str, value: JsonValue) -> bool:
        if name in names:
            return True
        return bool(_SECRET_NAME.search(name)) or (
            isinstance(value, str) and len(value) >= _SHORTEST and value in known
        )

    def hide(value: JsonValue) -> str:
        names.update(_PARAMETER.findall(str(value)))
        return HIDDEN

    while True:  # one secret setting may name the next
        before, cleaned = len(names), clean(spec)
        if len(names) == before:
            return cleaned


def encrypt_secrets(record: bytes, encrypt: Callable[[JsonValue], str], known: Iterable[str] = ()) -> bytes:
    """In JSON: URLs' passwords and signatures, the settings that go into those, and settings with a secret's name.

    `known` gives the secrets of another record, which may have been copied into this one.
    """
    lower, values = record.lower(), {each for each in known if len(each) >= _SHORTEST}
    has_urls = b"://" in record and (b"@" in record or b"?" in record)
    if not (values or has_urls or any(map(lower.count, _SECRET_WORDS))):
        return record
    names: set[str] = set()

    def walk(value: JsonValue, *, setting: bool = False, secret: bool = False) -> JsonValue:
        if isinstance(value, dict):
            if "forEach" in names and isinstance(items := value.get("forEach"), str):
                note_names(items)
            return {
                literals(key) if setting and key in values else in_text(key): walk(
                    each,
                    setting=setting or key in _HOLD_USERS_VALUES,
                    secret=secret or ((setting or (key == "forEach" and isinstance(each, list))) and is_secret(key)),
                )
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [walk(each, setting=setting, secret=secret) for each in value]
        if isinstance(value, str) and value != HIDDEN:
            return literals(value) if secret or (setting and value in values) else in_text(value)
        return encrypt(value) if secret and type(value) is int else value

    def is_secret(name: str) -> bool:
        return name in names or name in values or bool(_SECRET_NAME.search(name))

    @cache
    def in_text(text: str) -> str:
        note_names(_in_credentials(text))
        return _replace(text, in_url)

    def note_names(expression: str) -> None:
        names.update(_FIELD.findall(expression), ["forEach"] if _WHOLE_ITEM.search(expression) else ())

    def in_url(secret: str) -> str:
        if secret.startswith("?"):
            return _SECRET_IN_QUERY.sub(lambda pair: pair[0].removesuffix(pair[1]) + literals(pair[1]), secret)
        password = secret.strip(":@")
        return secret.replace(password, literals(password), 1)

    @cache
    def literals(text: str) -> str:
        """Expressions stay, so that the spec can still be compiled without the key."""
        pieces, at = [], 0
        for kept in re.finditer(rf"{_EXPRESSION}|{ENCRYPTED.pattern}|\Z", text):
            note_names(kept[0])
            literal = text[at : kept.start()]
            values.update([literal] if len(literal) >= _SHORTEST else ())
            pieces += [literal and encrypt(literal), kept[0]]
            at = kept.end()
        return "".join(pieces)

    plain = json.loads(record)
    while True:  # one secret setting may name the next
        before, encrypted = len(names) + len(values), walk(plain)
        if len(names) + len(values) == before:
            return record if encrypted == plain else dump(encrypted)


def secrets_in(record: bytes) -> set[str]:
    found: set[str] = set()

    def note(value: JsonValue) -> str:
        found.add(str(value))
        return HIDDEN

    encrypt_secrets(record, note)
    return found
