"""A Redis or Valkey server as one more member, beside any kind of engine."""

import secrets
from dataclasses import replace
from urllib.parse import quote

from skerry_engines.cache import SERVER_NAME
from skerry_engines.kinds.certificate import self_signed
from skerry_engines.kinds.member import Member, scripts, shell
from skerry_model.engine import EngineConfig

_SHARE_OF_MEMORY = 0.8  # past it a write is refused, which is a clearer error than a killed server


def beside(members: list[Member], engine: EngineConfig) -> list[Member]:
    """The engine's own members, each waiting until the cache is filled, and then the cache."""
    assert engine.cache
    waiting = [replace(member, command=shell("cache-wait.sh", *member.command)) for member in members]
    limit = int(engine.demand.memory * _SHARE_OF_MEMORY)
    return [
        *waiting,
        Member("cache", shell("cache-server.sh", str(limit), *engine.cache.inputs), {}, runs_users_code=False),
    ]


def private_files() -> dict[str, bytes]:
    # The password travels in a file, since any user can see a command line.
    settings = f"requirepass {secrets.token_hex(24)}\n".encode()
    key, certificate = self_signed(SERVER_NAME)
    # With these in the URL, redis-py needs nothing else. It could match only the address, which the certificate lacks.
    options = f"ssl_check_hostname=false&ssl_ca_data={quote(certificate, safe='')}\n".encode()
    return scripts("cache-wait.sh", "cache-server.sh", "cache-entries.sh") | {
        "cache.conf": settings,
        "cache.key": key,
        "cache.crt": certificate,
        "cache-options": options,
    }
