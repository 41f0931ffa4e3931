"""Encrypts the passwords inside a JSON record and leaves the rest readable, so a lost key loses only them."""

import hmac
import json
import re
from base64 import b32decode, b32encode
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

KEY_VARIABLE = "SKERRY_ENCRYPTION_KEY"
MARK = "~encrypted-"
ENCRYPTED = re.compile(rf"{MARK}(?P<data>(?P<check>[A-Z2-7]{{16}})[A-Z2-7]{{12,}})-(?P=check)~")
"""It is valid anywhere in a URL. Its end repeats its random start, so it can be recognised without the key."""


class Cipher:
    """AES-SIV, under which equal values stay equal."""

    def __init__(self, key: Callable[[], str]) -> None:
        """The key is asked for only when a record has a password."""
        self._key = key

    def derive_key(self, purpose: str) -> str:
        return hmac.new(self._key().encode(), purpose.encode(), "sha256").hexdigest()

    def encrypt(self, value: JsonValue) -> str:
        data = b32encode(self._aes.encrypt(json.dumps(value).encode(), None)).decode().rstrip("=")
        return f"{MARK}{data}-{data[:16]}~"

    def decrypt_record(self, record: bytes) -> bytes:
        """What another key encrypted stays as it is."""
        return dump(self._decrypted(json.loads(record))) if MARK.encode() in record else record

    def _decrypted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._decrypted(key): self._decrypted(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._decrypted, value))
        if not isinstance(value, str):
            return value
        if whole := ENCRYPTED.fullmatch(value):
            return self._decrypt(whole)
        return ENCRYPTED.sub(lambda part: str(self._decrypt(part)), value)

    def _decrypt(self, found: re.Match[str]) -> Any:
        from cryptography.exceptions import InvalidTag

        with suppress(InvalidTag, ValueError, PermissionError):  # the last, for one who reads another user's home
            return json.loads(self._aes.decrypt(b32decode(found["data"] + "=" * (-len(found["data"]) % 8)), None))
        return found[0]

    @cached_property
    def _aes(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(hmac.digest(self._key().encode(), b"records", "sha512"))


def dump(value: JsonValue) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
