"""Short, stable hashes, for names and fingerprints."""

import hashlib
import json


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
