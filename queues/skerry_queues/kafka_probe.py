"""A short blocking connection to one chosen broker, for the two things that kafka-python's clients cannot report.

They send a metadata request to whichever broker they like, and they report a refused login as a timeout.
"""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

LOGIN_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


def describe_topics(host: str, port: int, settings: Mapping[str, Any], topics: list[str]) -> dict[str, Any]:
    """This broker's metadata for each of the topics, by name."""
    asked = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
    with logged_in(host, port, settings, settings["bootstrap_timeout_ms"] / 1000) as send:
        response = send(MetadataRequest(topics=asked, allow_auto_topic_creation=False, version=8))
    return {topic["name"]: topic for topic in response.to_dict()["topics"]}


@contextmanager
def logged_in(host: str, port: int, settings: Mapping[str, Any], timeout: float) -> Iterator[Callable[[Any], Any]]:
    """Gives a function from request to response. Any failure but one of `LOGIN_REFUSALS` is a connection error."""
    protocol = KafkaProtocol()

    def send(request: Any) -> Any:
        protocol.send_request(request)
        connection.sendall(protocol.send_bytes())
        while received := connection.recv(65536):
            for _, response in protocol.receive_bytes(received):
                return response
        raise ConnectionError("the broker closed the connection")

    try:
        with ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection((host, port), timeout))
            if tls := settings.get("ssl_context"):
                connection = stack.enter_context(tls.wrap_socket(connection, server_hostname=host))
            if name := settings.get("sasl_mechanism"):
                _check(send(SaslHandshakeRequest(mechanism=name, version=1)), name)
                mechanism = get_sasl_mechanism(name)(host=host, **settings)
                while not mechanism.is_done():
                    response = send(SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes(), version=1))
                    _check(response, response.error_message)
                    mechanism.receive(response.auth_bytes)
            yield send
    except LOGIN_REFUSALS:
        raise
    except (OSError, ValueError, errors.KafkaError) as error:
        raise errors.KafkaConnectionError(f"{host}:{port}: {error}") from error


def _check(response: Any, detail: str) -> None:
    if response.error_code:
        raise errors.for_code(response.error_code)(detail)
