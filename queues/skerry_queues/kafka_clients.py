"""Opening kafka-python's clients from Skerry's variables, and naming their failures."""

import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient, errors

from skerry_queues.broker import CONTROLLER_OUTAGE_TIMEOUT
from skerry_queues.errors import BrokerUnavailable, MissingTopic, QueueError
from skerry_queues.kafka_network import LOGIN_REFUSALS, connecting

T = TypeVar("T")

CONNECT_SECONDS = 4.0

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN")
_SECURITY = tuple(f"SKERRY_KAFKA_{name}" for name in ("PROTOCOL", "MECHANISM", "USERNAME", "PASSWORD", "CA"))
VARIABLES = ("SKERRY_QUEUES", "SKERRY_KAFKA_PREFIX", *_SECURITY)
_PREFIX = re.compile(r"[A-Za-z0-9._-]{0,64}")
_SERVER = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}")


class Clients:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.address = environ["SKERRY_QUEUES"]
        self.prefix = environ.get("SKERRY_KAFKA_PREFIX", "")
        """What Kafka's name for a topic has before Skerry's."""
        if not _PREFIX.fullmatch(self.prefix):
            raise ValueError(f"SKERRY_KAFKA_PREFIX must be up to 64 letters, digits or '._-', not {self.prefix!r}")
        self._environ = environ
        self.settings = {
            "bootstrap_servers": _servers(self.address),
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
            **_security(environ),
        }

    def as_user(self, user: str, password: str, mechanism: str) -> "Clients":
        return Clients({**self._environ, **login_variables(user, password, mechanism)})

    def open(self, kind: type, **settings: object) -> Any:
        """A connected producer, consumer or admin client."""
        with self.explained(), connecting() as network:
            return kind(**self.settings, **settings, kafka_client=network)

    @contextmanager
    def admin(self) -> Iterator[Any]:
        """A connection for one call, so that threads share nothing and an outage leaves nothing stale."""
        admin = self.open(KafkaAdminClient, request_timeout_ms=int(CONTROLLER_OUTAGE_TIMEOUT * 1000))
        with closing(admin), self.explained():
            yield admin

    def require(self, topic: str) -> None:
        """Producers and consumers would wait for a missing topic as if it were an outage."""
        with self.admin() as admin:
            error = errors.for_code(admin.describe_topics([topic])[0]["error_code"])
            if error is errors.UnknownTopicOrPartitionError:
                raise MissingTopic.named(topic)
            if error is not errors.NoError:
                raise error(topic)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Tell an outage, which passes, from a refusal, which does not."""
        try:
            yield
        except LOGIN_REFUSALS as error:
            advice = "check SKERRY_KAFKA_USERNAME, SKERRY_KAFKA_PASSWORD and SKERRY_KAFKA_MECHANISM"
            raise QueueError(f"{self.address} refused the login: {advice} ({error})") from error
        except (errors.RetriableError, errors.UnknownBrokerIdError) as error:
            # A broker hangs up on a client with no login, just as one that is going down does.
            doubt = "" if "sasl_mechanism" in self.settings else ", or asks for a login"
            raise BrokerUnavailable(f"{self.address} is not available{doubt}: {error}") from error
        except errors.UnknownError as error:  # as from a broker that cannot reach its controller
            raise BrokerUnavailable(f"{self.address} had an internal error: {error}") from error
        except errors.KafkaError as error:
            raise QueueError(f"{self.address} refused: {error}") from error


def login_variables(user: str, password: str, mechanism: str) -> dict[str, str]:
    return {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": password, "SKERRY_KAFKA_MECHANISM": mechanism}


def until(answer: Callable[[], T], complaint: str) -> T:
    """Brokers learn of a change a little after Kafka's controller has accepted it."""
    deadline = time.monotonic() + CONTROLLER_OUTAGE_TIMEOUT
    while not (value := answer()):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError(complaint)
        time.sleep(0.01)
    return value


def _servers(address: str) -> list[str]:
    servers = [server.strip() for server in address.removeprefix("kafka://").split(",")]
    if not all(map(_SERVER.fullmatch, servers)):
        raise ValueError("SKERRY_QUEUES must have the form kafka://HOST:PORT[,HOST:PORT]")
    return servers


def _security(environ: Mapping[str, str]) -> dict[str, object]:
    """An empty variable counts as unset. With no protocol named, the credentials that are given choose it."""
    protocol, mechanism, username, password, authority = map(environ.get, _SECURITY)
    protocol = protocol or ("SASL_" if username or password else "") + ("SSL" if authority else "PLAINTEXT")
    mechanism = mechanism or MECHANISMS[0]
    for name, value, choices in ("PROTOCOL", protocol, PROTOCOLS), ("MECHANISM", mechanism, MECHANISMS):
        if value not in choices:
            raise ValueError(f"SKERRY_KAFKA_{name} must be one of {', '.join(choices)}, not {value!r}")

    settings: dict[str, object] = {"security_protocol": protocol}
    if protocol.startswith("SASL"):
        if not (username and password):
            raise ValueError(f"{protocol} needs SKERRY_KAFKA_USERNAME and SKERRY_KAFKA_PASSWORD")
        settings |= {"sasl_mechanism": mechanism, "sasl_plain_username": username, "sasl_plain_password": password}
    if protocol.endswith("SSL"):
        try:
            settings["ssl_context"] = ssl.create_default_context(cadata=authority or None)
        except ssl.SSLError as error:
            raise ValueError(f"SKERRY_KAFKA_CA must hold certificates as PEM text: {error}") from error
    elif authority:
        raise ValueError(f"SKERRY_KAFKA_CA is set, but {protocol} does not encrypt: use SSL or SASL_SSL")
    return settings
