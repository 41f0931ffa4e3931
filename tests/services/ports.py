"""Ports for servers that cannot pick their own."""

import socket
from contextlib import ExitStack


def free_ports(*names: str) -> dict[str, int]:
    with ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
