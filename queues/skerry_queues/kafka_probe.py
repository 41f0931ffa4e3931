"""Repairs to kafka-python's network layer. They reach below its public names, so tests on a real broker hold them."""

import logging
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.frame import KafkaBytes
from kafka.protocol.metadata import MetadataRequest

LOGIN_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)

# At DEBUG it prints the password and every byte that it sends, which a stage would get by turning on its own logging.
if (_library_log := logging.getLogger("kafka")).level == logging.NOTSET:
    _library_log.setLevel(logging.WARNING)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: Any, failures: dict[type, Exception], **config: object) -> None:
        super().__init__(net, **config)
        self._failures = failures

    async def _connect(self, node: Any, connection: Any, *args: object, **kwargs: object) -> None:
        def connection_made(transport: Any) -> None:
            KafkaConnection.connection_made(connection, transport)
            receiver, write = _Receiver(transport._sock, connection.parser), transport.write
            transport._sock_recv, connection.parser.receive_bytes = receiver.receive, receiver.parse
            # Under TLS it would copy all that is left of a request after each 16 KiB that it sends.
            transport.write = lambda data: write(memoryview(data))

        connection.connection_made = connection_made
        connection.init_future.add_errback(lambda error: self._failures.setdefault(type(error), error))
        await super()._connect(node, connection, *args, **kwargs)


class _Response(KafkaBytes):  # type: ignore[misc]
    def read(self, nbytes: int | None = None) -> Any:
        return memoryview(self)[self.tell() :] if nbytes is None else super().read(nbytes)


class _Receiver:
    """Reads each response straight into the buffer from which it is decoded.

    kafka-python's own reads 4 KiB at a time, queueing for the interpreter after each, and then copies a response six
    times. It also drops a broker's last words before it hangs up, which is where a refused login is reported.
    """

    def __init__(self, connection: socket.socket, parser: Any) -> None:
        self._connection, self._parser = connection, parser
        self._length = bytearray(4)
        self._filling, self._filled = self._length, 0

    def receive(self) -> tuple[list[_Response], Exception | None]:
        """The responses that are now whole. A fault that follows some is met again at the next call."""
        responses: list[_Response] = []
        fault: Exception
        try:
            while count := self._connection.recv_into(memoryview(self._filling)[self._filled :]):
                self._filled += count
                if self._filled == len(self._filling):
                    responses += self._move_on()
            fault = errors.KafkaConnectionError("the broker hung up")
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return responses, None
        except (OSError, errors.InvalidReceiveError) as error:
            fault = errors.KafkaConnectionError(str(error))
        return responses, None if responses else fault

    def parse(self, responses: list[_Response]) -> list[Any]:
        return [self._parser._process_response(response) for response in responses]

    def _move_on(self) -> list[_Response]:
        """A length and a response take turns."""
        if isinstance(whole := self._filling, _Response):
            self._filling, self._filled = self._length, 0
            return [whole]
        self._parser._validate_frame_size(size := int.from_bytes(whole))
        self._filling, self._filled = _Response(size), 0
        return []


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
