"""The config file in an engine's island, which the controller writes and the engine reads."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from skerry_engines.encryption import KEY_VARIABLE, Cipher, dump
from skerry_model.engine import CONFIG_FILE, EngineConfig


def encode_config(engine: EngineConfig, cipher: Cipher, known: Collection[str] = ()) -> bytes:
    """The file's content, with its secrets encrypted. `known` gives the secrets of the block's spec."""
    from skerry_engines.scrubbing import encrypt_secrets  # a starting engine only reads the file

    plain = engine.model_dump_json(exclude_none=True).encode()
    if (encrypted := encrypt_secrets(plain, cipher.encrypt, known)) is plain:
        return plain
    fields = json.loads(encrypted)
    if fields["arguments"] != engine.arguments:  # as a whole, which an image with an older Skerry refuses
        fields["arguments"] = cipher.encrypt(engine.arguments)
    return dump(fields)


def read_config(island: Path) -> EngineConfig:
    cipher = Cipher(lambda: os.environ.get(KEY_VARIABLE, ""))
    return EngineConfig.model_validate_json(cipher.decrypt_record((island / CONFIG_FILE).read_bytes()))
