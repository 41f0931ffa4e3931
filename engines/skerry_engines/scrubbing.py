"""Finds the credentials in records and messages, and removes or encrypts them. docs/security.md states the rules."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any
from urllib.parse import unquote

from pydantic import JsonValue

from skerry_engines.encryption import ENCRYPTED, dump

HIDDEN = "…"

_EXPRESSION = r"\$\{\{(?:(?!\}\}).)*\}\}"
_SCHEME = r"(?<![\w+])(?!file:)\w[\w+]*://"
_SETTINGS = ("parameters", "with", "arguments", "env", "items", "result", "paths")  # fields that hold users' values
_FREE_TEXT = ("command", "url", "message")
_SECRET_NAME = re.compile(r"secret|passw(or)?d|token(?![a-z])|api.?key", re.IGNORECASE)
_SECRET_WORDS = (b"secret", b"passw", b"token", b"apikey", b"api_key", b"api-key")  # a quick test for _SECRET_NAME
_SECRET_IN_QUERY = re.compile(
    r"(?<=[?&])[\w.-]{0,40}(?:secret|pass|pwd|token|key|sig|auth|credential)[\w.-]{0,40}="
    rf"((?:{_EXPRESSION}|[^&])+)",
    re.IGNORECASE,
)
_FIELD = re.compile(r"""(?:\.|\[['"])([\w-]+)""")
_WHOLE_ITEM = re.compile(r"\bitem\b(?![.\[])")
_NEVER_ENCRYPTED = re.compile(rf"{_EXPRESSION}|{ENCRYPTED.pattern}|\Z")  # a spec must compile without the key
_SHORTEST = 4  # a shorter value would match other text by chance
_FEW = 50  # secrets; looking for more of them one by one is slower than parsing the record


def without_secrets(text: str) -> str:
    """The text without the passwords and query strings of its URLs."""
    return _replace_in_urls(text, lambda _: "")


def scrub_error(text: str, url: str) -> str:
    """Removes this URL's password and query string from a library's message, in whatever form it quotes them."""
    passwords = re.findall(r"://[^:/@]*:((?:(?!::\w+://).)+)@", url)
    queries = re.findall(r"\?((?:(?!::\w+://).)+)", url)
    # A parser that fails on a password's punctuation quotes only a piece of it.
    pieces = [piece for password in passwords for piece in re.split(r"\W", password)]
    for secret in sorted(_with_unquoted([*passwords, *queries, *pieces]), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
    # A redirect leads to URLs with secrets of their own.
    return re.sub(r"\?[^\s'\"]*[^\s'\":]", "", re.sub(r"(?<=://)[^/\s]*@", "", text))


def scrub(record: JsonValue, urls: Iterable[str] = (), known: Iterable[str] = ()) -> Any:
    """Removes the secrets, and all query strings. `urls` are the evaluated URLs of the spec in the record."""
    return _Scrubber(urls, {*known, *secrets_in(dump(record))}).apply(record)


def encrypt_secrets(record: bytes, encrypt: Callable[[JsonValue], str], known: Collection[str] = ()) -> bytes:
    """Encrypts the secrets in a JSON record. If it has none, the same object is returned.

    `known` gives the secrets of the block's spec, which an expression may have copied into this record.
    """
    if not _may_have_secrets(record, known):
        return record
    encrypted = _Replacer(encrypt, known).apply(plain := json.loads(record))
    return record if encrypted == plain else dump(encrypted)


def secrets_in(record: bytes, known: Collection[str] = ()) -> set[str]:
    """The values that `encrypt_secrets` would encrypt."""
    found: set[str] = set()

    def note(value: JsonValue) -> str:
        found.add(str(value))
        return HIDDEN

    encrypt_secrets(record, note, known)
    return found


def _may_have_secrets(record: bytes, known: Collection[str]) -> bool:
    if len(known) > _FEW or (b"://" in record and (b"@" in record or b"?" in record)):
        return True
    unescaped = (max(re.split(r'[^ -~]|["\\]', each), key=len) for each in known if len(each) >= _SHORTEST)
    return any(part.encode() in record for part in unescaped) or any(map(record.lower().count, _SECRET_WORDS))


class _Replacer:
    """Replaces each secret in a record with what `replace` returns for it."""

    def __init__(self, replace: Callable[[JsonValue], str], known: Iterable[str]) -> None:
        self._replace = replace
        self._names: set[str] = set()
        """The settings that an expression puts into a secret."""
        self._values = {each for each in known if len(each) >= _SHORTEST}
        self._lengths = set(map(len, self._values))

    def apply(self, record: JsonValue) -> JsonValue:
        while True:  # each pass may find secrets that an earlier part of the record also holds
            self._cached_text = cache(self._text)
            before, replaced = len(self._names) + len(self._values), self._walk(record)
            if len(self._names) + len(self._values) == before:
                return replaced

    def _walk(self, value: JsonValue, setting: bool = False, free: bool = False, secret: bool = False) -> JsonValue:
        """The flags say whether the value is inside a setting, inside free text, and inside a secret setting."""
        if isinstance(value, dict):
            if "forEach" in self._names and isinstance(items := value.get("forEach"), str):
                self._note_names(items)
            fields = {}
            for key, each in value.items():
                name = self._cached_text(key, setting and (key in self._values or not key.isidentifier()))
                if secret or ((setting or key == "forEach") and self._is_secret(key, each)):
                    fields[name] = self._secret_setting(each)
                else:
                    fields[name] = self._walk(each, setting or key in _SETTINGS, free or key in _FREE_TEXT)
            return fields
        if isinstance(value, list):
            return [self._walk(each, setting, free, secret) for each in value]
        if isinstance(value, str) and value != HIDDEN:
            # Names, phases and paths have no spaces. They stay readable, so that a record opens without the key.
            return self._secret(value) if secret else self._cached_text(value, setting or free or " " in value)
        if type(value) in (int, float) and (secret or (setting and str(value) in self._values)):
            self._note_value(str(value))
            return self._replace(value)
        return value

    def _is_secret(self, name: str, value: JsonValue) -> bool:
        if name == "forEach" and isinstance(value, str):  # an expression
            return False
        return name in self._names or name in self._values or bool(_SECRET_NAME.search(name))

    def _secret_setting(self, value: JsonValue) -> JsonValue:
        return self._walk(value, setting=True, secret=True)

    def _text(self, text: str, free: bool) -> str:
        if "${{" in text:  # an expression may build a URL in any way, so all before the `@` may be its password
            self._note_names(text.partition("://")[2].rpartition("@")[0])
        if free and text in self._values:
            return self._secret(text)
        text = _replace_in_urls(text, self._url_part)
        return self._copies(text) if free and self._values else text

    def _url_part(self, part: str) -> str:
        if part.startswith("?"):
            return _SECRET_IN_QUERY.sub(lambda pair: pair[0].removesuffix(pair[1]) + self._secret(pair[1]), part)
        password = part.strip(":@")
        return part.replace(password, self._secret(password), 1)

    def _secret(self, text: str) -> str:
        def replace(literal: str) -> str:
            self._note_value(literal)
            return self._replace(literal)

        for expression in re.findall(_EXPRESSION, text):
            self._note_names(expression)
        return _map_literals(text, replace)

    def _copies(self, text: str) -> str:
        return _map_literals(text, self._replace_values)

    def _replace_values(self, text: str) -> str:
        if len(self._values) <= len(text) * len(self._lengths):
            found = {each for each in self._values if each in text}
        else:  # so that the time does not grow with the number of secrets
            found = self._values & {text[at : at + length] for length in self._lengths for at in range(len(text))}
        pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        return re.sub(pattern, lambda match: self._replace(match[0]), text) if found else text

    def _note_names(self, expression: str) -> None:
        self._names.update(_FIELD.findall(expression), ["forEach"] if _WHOLE_ITEM.search(expression) else ())

    def _note_value(self, value: str) -> None:
        if len(value) >= _SHORTEST:
            self._values.add(value)
            self._lengths.add(len(value))


class _Scrubber(_Replacer):
    """Removes more than is encrypted: whole settings, whole query strings, and secrets inside expressions."""

    def __init__(self, urls: Iterable[str], known: Iterable[str]) -> None:
        parts: list[str] = []

        def note(part: str) -> str:
            parts.append(part.strip(":?@"))
            return ""

        for url in urls:
            _replace_in_urls(url, note)
        super().__init__(lambda _: HIDDEN, known)
        self._evaluated = "\n".join(_with_unquoted(parts))
        self._url_parts = {part for part in parts if len(part) >= _SHORTEST}

    def _is_secret(self, name: str, value: JsonValue) -> bool:
        in_a_url = isinstance(value, str) and len(value) >= _SHORTEST and value in self._evaluated
        return in_a_url or name in self._names or super()._is_secret(name, value)

    def _secret_setting(self, value: JsonValue) -> JsonValue:
        super()._secret_setting(value)  # to note the settings that it is made from
        return HIDDEN

    def _url_part(self, part: str) -> str:
        super()._url_part(part)
        self._note_names(" ".join(re.findall(_EXPRESSION, part)))
        return ""

    def _copies(self, text: str) -> str:
        return self._replace_values(text)

    def _text(self, text: str, free: bool) -> str:
        text = super()._text(text, free)
        for part in self._url_parts if "${{" in text else ():  # an expression may build a URL in any way
            text = text.replace(part, HIDDEN)
        return text

    def _note_value(self, value: str) -> None:
        """A value that is removed only for being in a query string, such as `fits`, stays in other text."""


def _map_literals(text: str, replace: Callable[[str], str]) -> str:
    """Replaces each part of the text that is neither an expression nor already encrypted."""
    pieces, at = [], 0
    for kept in _NEVER_ENCRYPTED.finditer(text):
        literal = text[at : kept.start()]
        pieces += [literal and replace(literal), kept[0]]
        at = kept.end()
    return "".join(pieces)


def _with_unquoted(secrets: Iterable[str]) -> set[str]:
    return {form for secret in secrets for form in (secret, unquote(secret)) if form}


@cache
def _patterns(character: str) -> list[re.Pattern[str]]:
    """The group `secret` is the part to remove. `character` matches one character of a URL."""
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


def _replace_in_urls(text: str, replacement: Callable[[str], str]) -> str:
    """Replaces the passwords and query strings of the text's URLs, each with its `:`, `@` or `?`."""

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
