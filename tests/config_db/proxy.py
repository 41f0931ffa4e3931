"""A loopback TCP proxy that fails as networks do."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class Connection:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    deaf: bool = False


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
        await asyncio.gather(_copy(requests, server, lambda: False), _copy(answers, client, lambda: connection.deaf))


async def _copy(source, target, dropping):
    with suppress(ConnectionError):
        while data := await source.read(2**16):
            if not dropping():
                target.write(data)
    target.close()
