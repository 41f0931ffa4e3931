"""etcd's endpoints, and the credentials for it."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from skerry_config_db.store import Unavailable


@dataclass(frozen=True)
class Settings:
    addresses: tuple[str, ...]
    encrypted: bool = False
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    username: str = ""
    password: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        # gRPC would report a file that it cannot use as a connection that fails, which we would wait for.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca:
                context.load_verify_locations(self.ca)
        except OSError as error:
            raise Unavailable(f"SKERRY_ETCD_CA must name a PEM certificate, and {self.ca} gives: {error}") from error
        try:
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise Unavailable(
                "SKERRY_ETCD_CERT and SKERRY_ETCD_KEY must name a PEM certificate and its unencrypted key, "
                f"and {self.cert} with {self.key} gives: {error}"
            ) from error

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        def value(name: str) -> str:
            return environment.get(f"SKERRY_ETCD_{name}", "")

        def file(name: str) -> Path | None:
            return Path(value(name)) if value(name) else None

        endpoints = [_endpoint(url) for url in value("ENDPOINTS").replace(",", " ").split()]
        if not endpoints:
            raise Unavailable("Set SKERRY_ETCD_ENDPOINTS to etcd's URLs, such as https://etcd:2379.")
        schemes = {scheme for scheme, _ in endpoints}
        if "http" in schemes and ("https" in schemes or value("CA") or value("CERT")):
            raise Unavailable("To use TLS, every URL in SKERRY_ETCD_ENDPOINTS must start with https://.")
        for one, other in (("CERT", "KEY"), ("USERNAME", "PASSWORD")):
            if bool(value(one)) != bool(value(other)):
                raise Unavailable(f"Set both SKERRY_ETCD_{one} and SKERRY_ETCD_{other}, or neither.")
        return cls(
            addresses=tuple(address for _, address in endpoints),
            encrypted="https" in schemes,
            ca=file("CA"),
            cert=file("CERT"),
            key=file("KEY"),
            username=value("USERNAME"),
            password=value("PASSWORD"),
        )


def _endpoint(url: str) -> tuple[str, str]:
    """The scheme and the host:port of a URL."""
    if "@" in url:
        raise Unavailable("Move the credential in SKERRY_ETCD_ENDPOINTS to SKERRY_ETCD_USERNAME and _PASSWORD.")
    malformed = Unavailable(f"{url!r} in SKERRY_ETCD_ENDPOINTS is not a URL such as https://etcd:2379.")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not parts.hostname or not port or parts.path.strip("/"):
        raise malformed
    return parts.scheme, parts.netloc
