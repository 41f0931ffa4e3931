"""Repairs to kafka-python's network layer. They reach below its public names, so tests on a real broker hold them."""

import logging
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import MetadataRequest

RECEIVE_SIZE = 256 * 1024
LOGIN_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)

# At DEBUG it prints the password and every byte that it sends, which a stage would get by turning on its own logging.
if (_library_log := logging.getLogger("kafka")).level == logging.NOTSET:
    _library_log.setLevel(logging.WARNING)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: Any, failures: dict[type, Exception], **config: object) -> None:
        super().__init__(net, **config)
        self._failures = failures

    async def _connect(self, node: Any, connection: Any, *args: object, **kwargs: object) -> None:
        connection.init_future.add_errback(lambda error: self._failures.setdefault(type(error), error))
        await super()._connect(node, connection, *args, **kwargs)

    async def _build_transport(self, *args: object, **kwargs: object) -> Any:
        transport = await super()._build_transport(*args, **kwargs)
        transport._sock_recv = partial(_receive, transport._sock)
        # Under TLS it would copy all that is left of a request after each 16 KiB that it sends.
        write = transport.write
        transport.write = lambda data: write(memoryview(data))
        return transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """What has arrived.

    kafka-python's own reads 4 KiB at a time, queueing for the interpreter after each. It also drops a broker's last
    words before it hangs up, which is where a refused login is reported.
    """
    pieces = []
    try:
        while piece := connection.recv(RECEIVE_SIZE):
            pieces.append(piece)
        ending = "the broker hung up"
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"".join(pieces), None
    except OSError as error:
        ending = str(error)
    return b"".join(pieces), None if pieces else errors.KafkaConnectionError(ending)


def describe_everywhere(admin: Any, topics: list[str]) -> list[dict[str, Any]]:
    """What each live broker says of these topics. `describe_topics` asks whichever broker it likes."""
    manager = admin._manager

    async def ask(broker: int) -> dict[str, Any]:
        asked = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        answer = await manager.send(MetadataRequest(topics=asked, allow_auto_topic_creation=False), node_id=broker)
        return {topic["name"]: topic for topic in answer.to_dict()["topics"]}

    return [manager.run(ask, broker.node_id) for broker in manager.cluster.brokers()]


@contextmanager
def connecting() -> Iterator[Callable[..., Any]]:
    """Gives the `kafka_client` setting for a client that is opened inside.

    Left alone, a client that fails to connect reports a timeout whatever the cause, and its thread runs on.
    """
    networks: list[Any] = []
    failures: dict[type, Exception] = {}

    def network(**config: object) -> Any:
        selector = NetworkSelector(**config)
        networks.append(KafkaNetClient(selector, _Connections(selector, failures, **config)))
        return networks[-1]

    try:
        yield network
    except BaseException as error:
        causes = list(failures.values())
        for leftover in networks:
            leftover.close()
        if not (causes and isinstance(error, errors.KafkaTimeoutError)):
            raise
        refusals = [cause for cause in causes if isinstance(cause, LOGIN_REFUSALS)]
        raise (refusals[0] if refusals else errors.KafkaTimeoutError(f"cannot connect ({causes[0]})")) from error
