"""A loopback TCP proxy that fails as networks do."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class Connection:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    deaf: bool = False
    held: bytes | None = None
    """Requests that are kept back."""
    late_answers: bytes = b""


class Proxy:
    def __init__(self, port):
        self._port = port
        self._connections = []
        self.refusing = False

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self.cut()

    def lose_answers(self):
        """On the connections open now, requests still arrive but nothing comes back."""
        for connection in self._connections:
            connection.deaf = True

    def hold_requests(self):
        """On the connections open now, requests are kept back, as by a member that has stalled. Gives the first."""
        for connection in self._connections:
            connection.held = b""
        return self._connections[0]

    def cut(self):
        """Close every connection, and refuse new ones until `refusing` is cleared."""
        self.refusing = True
        for connection in self._connections:
            connection.client.close()
            connection.server.close()

    async def _serve(self, requests, client):
        if self.refusing:
            client.close()
            return
        answers, server = await asyncio.open_connection("127.0.0.1", self._port)
        connection = Connection(client, server)
        self._connections.append(connection)
        await asyncio.gather(_pass_requests(requests, connection), _pass_answers(answers, connection))


async def _pass_requests(requests, connection):
    with suppress(ConnectionError):
        while data := await requests.read(2**16):
            if connection.held is None:
                connection.server.write(data)
            else:
                connection.held += data
    if connection.held is None:
        connection.server.close()


async def _pass_answers(answers, connection):
    with suppress(ConnectionError):
        while data := await answers.read(2**16):
            if connection.held is not None:
                connection.late_answers += data
            elif not connection.deaf:
                connection.client.write(data)
    connection.client.close()
