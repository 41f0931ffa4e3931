"""Reads the config that the controller has left in an engine's island."""

import os
from pathlib import Path

from skerry_engines.encryption import KEY_VARIABLE, Cipher
from skerry_model.engine import CONFIG_FILE, EngineConfig


def read_config(island: Path) -> EngineConfig:
    cipher = Cipher(lambda: os.environ.get(KEY_VARIABLE, ""))
    return EngineConfig.model_validate_json(cipher.decrypt_record((island / CONFIG_FILE).read_bytes()))
