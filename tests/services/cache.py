"""The cache's server, which an engine starts for itself from the PATH."""

import shutil

from tests.services.programs import missing


def require_cache_server() -> None:
    if not any(shutil.which(f"{family}-server") and shutil.which(f"{family}-cli") for family in ("valkey", "redis")):
        missing("Neither Valkey nor Redis is on the PATH: install the package redis-server or valkey-server.")
