"""Reaching the cache that runs beside an engine."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from skerry_engines.errors import EngineError

if TYPE_CHECKING:
    from socket import socket

    from redis import Redis
    from redis.connection import Connection

SERVER_NAME = "skerry-cache"


def connect_cache() -> Redis:
    if not (url := os.environ.get("SKERRY_CACHE_URL")):
        raise EngineError("ctx.cache needs a cache: give the stage `engine: {cache: {}}`.")
    try:
        from redis import Redis
    except ModuleNotFoundError:
        raise EngineError("ctx.cache needs the `redis` package: install `skerry[cache]`.") from None
    certificate = os.environ.get("SKERRY_CACHE_CA")
    options = {"connection_class": _trusting_only(certificate)} if certificate else {}
    return Redis.from_url(url, socket_timeout=None, **options)  # by default a blocking call would fail after 5 s


def _trusting_only(certificate: str) -> type[Connection]:
    """redis-py's own class also trusts the system's authorities, and loads them anew for each connection."""
    import ssl

    from redis.connection import SSLConnection

    context = ssl.create_default_context(cafile=certificate)

    class CacheConnection(SSLConnection):
        def _wrap_socket_with_ssl(self, sock: socket) -> socket:
            return context.wrap_socket(sock, server_hostname=SERVER_NAME)

    return CacheConnection
