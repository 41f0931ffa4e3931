"""Reaching the cache that runs beside an engine."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from skerry_engines.errors import EngineError

if TYPE_CHECKING:
    from redis import Redis


def connect_cache() -> Redis:
    if not (url := os.environ.get("SKERRY_CACHE_URL")):
        raise EngineError("ctx.cache needs a cache: give the stage `engine: {cache: {}}`.")
    try:
        from redis import Redis
    except ModuleNotFoundError:
        raise EngineError("ctx.cache needs the `redis` package: install `skerry[cache]`.") from None
    return Redis.from_url(url, socket_timeout=None)  # by default a blocking call would fail after 5 s
