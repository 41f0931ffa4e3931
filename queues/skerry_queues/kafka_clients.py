"""Opening kafka-python's clients from Skerry's variables, and translating their errors."""

import logging
import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import tenacity
from kafka import KafkaAdminClient, errors
from kafka.net import KafkaNetClient

from skerry_queues import kafka_probe
from skerry_queues.broker import CONTROLLER_OUTAGE_TIMEOUT
from skerry_queues.errors import BrokerUnavailable, MissingTopic, QueueError
from skerry_queues.kafka_probe import LOGIN_REFUSALS

T = TypeVar("T")

CONNECT_SECONDS = 4.0
_DIAGNOSIS_SECONDS = 2.0

# At DEBUG, kafka-python logs the password. A stage would get that level just by turning on its own logging.
if (_library_log := logging.getLogger("kafka")).level == logging.NOTSET:
    _library_log.setLevel(logging.WARNING)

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
        """Put before every topic's name in Kafka."""
        if not _PREFIX.fullmatch(self.prefix):
            raise ValueError(f"SKERRY_KAFKA_PREFIX must be up to 64 letters, digits or '._-', not {self.prefix!r}")
        self._environ = environ
        self._servers = _servers(self.address)
        self.settings = {
            "bootstrap_servers": self._servers,
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
            **_security(environ),
        }

    def as_user(self, user: str, password: str, mechanism: str) -> "Clients":
        return Clients({**self._environ, **login_variables(user, password, mechanism)})

    def open(self, kind: type, **settings: object) -> Any:
        """A connected producer, consumer or admin client."""
        networks: list[Any] = []

        def network(**config: object) -> Any:
            networks.append(KafkaNetClient(**config))
            return networks[-1]

        with self.translating_errors():
            try:
                return kind(**self.settings, **settings, kafka_client=network)
            except BaseException as error:
                for each in networks:  # a constructor that fails leaves its thread and sockets open
                    each.close()
                if isinstance(error, errors.KafkaTimeoutError):
                    self._raise_connection_failure()
                raise

    def _raise_connection_failure(self) -> None:
        """A client that cannot connect reports a timeout whatever the cause, so this connects again to find it."""
        failures = []
        for server in self._servers:
            host, _, port = server.rpartition(":")
            try:
                with kafka_probe.logged_in(host.strip("[]"), int(port), self.settings, _DIAGNOSIS_SECONDS):
                    return
            except errors.KafkaConnectionError as failure:
                failures.append(failure)
        raise errors.KafkaTimeoutError(f"cannot connect ({failures[0]})")

    def describe_on_each_broker(self, admin: Any, topics: list[str]) -> list[dict[str, Any]]:
        """Each live broker's metadata for these topics. One broker may learn of a change later than another."""
        live = [broker for broker in admin.describe_cluster()["brokers"] if not broker.get("is_fenced")]
        return [kafka_probe.describe_topics(each["host"], each["port"], self.settings, topics) for each in live]

    @contextmanager
    def admin(self) -> Iterator[Any]:
        """A connection for one call, so that threads share nothing and an outage leaves nothing stale."""
        admin = self.open(KafkaAdminClient, request_timeout_ms=int(CONTROLLER_OUTAGE_TIMEOUT * 1000))
        with closing(admin), self.translating_errors():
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
    def translating_errors(self) -> Iterator[None]:
        """Raises `BrokerUnavailable` for an error that is worth retrying, and `QueueError` for any other."""
        try:
            yield
        except LOGIN_REFUSALS as error:
            advice = "check SKERRY_KAFKA_USERNAME, SKERRY_KAFKA_PASSWORD and SKERRY_KAFKA_MECHANISM"
            raise QueueError(f"{self.address} refused the login: {advice} ({error})") from error
        except (errors.RetriableError, errors.UnknownBrokerIdError) as error:
            # A broker disconnects a client that has no login, which looks the same as a shutdown.
            hint = "" if "sasl_mechanism" in self.settings else ", or asks for a login"
            raise BrokerUnavailable(f"{self.address} is not available{hint}: {error}") from error
        except errors.UnknownError as error:  # as from a broker that cannot reach its controller
            raise BrokerUnavailable(f"{self.address} had an internal error: {error}") from error
        except errors.KafkaError as error:
            raise QueueError(f"{self.address} refused: {error}") from error


def login_variables(user: str, password: str, mechanism: str) -> dict[str, str]:
    return {"SKERRY_KAFKA_USERNAME": user, "SKERRY_KAFKA_PASSWORD": password, "SKERRY_KAFKA_MECHANISM": mechanism}


def poll_until(check: Callable[[], T], timeout_message: str) -> T:
    """The first true value of `check`. Brokers learn of a change a little after Kafka's controller has accepted it."""
    try:
        return tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda value: not value),
            stop=tenacity.stop_after_delay(CONTROLLER_OUTAGE_TIMEOUT),
            wait=tenacity.wait_exponential(0.01, max=0.2),
        )(check)
    except tenacity.RetryError:
        raise errors.KafkaTimeoutError(timeout_message) from None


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
