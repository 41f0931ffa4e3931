"""What TLS costs an engine's cache: `python -m benchmarks.cache`.

One server takes both kinds of connection, on loopback. Each figure is the median of rounds that alternate between
them, in CPU time of the client and the server together, so that other work on the machine matters little.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from redis import Redis

from skerry_engines.cache import SERVER_NAME, connect_cache
from skerry_engines.kinds.certificate import self_signed
from tests.services.ports import free_ports
from tests.waiting import wait_until

ROUNDS = 7
CASES: dict[str, tuple[int, Callable[[Redis], object]]] = {
    "connect": (50, lambda client: (client.connection_pool.disconnect(), client.ping())),
    "GET of 100 bytes": (2000, lambda client: client.get("small")),
    "GET of 1 MiB": (100, lambda client: client.get("large")),
}


def cpu_seconds(client: Redis) -> float:
    used = client.info("cpu")
    return float(time.process_time() + used["used_cpu_sys"] + used["used_cpu_user"])


def cost(client: Redis, calls: int, call: Callable[[Redis], object]) -> float:
    before = cpu_seconds(client)
    for _ in range(calls):
        call(client)
    return (cpu_seconds(client) - before) / calls


def main() -> None:
    plain_port, tls_port = free_ports("plain", "tls").values()
    with tempfile.TemporaryDirectory() as folder:
        pem, log = Path(folder, "cache.pem"), Path(folder, "log")
        pem.write_bytes(b"".join(self_signed(SERVER_NAME)))
        options = f"--bind 127.0.0.1 --port {plain_port} --tls-port {tls_port} --tls-auth-clients no --logfile log"
        files = ["--tls-cert-file", pem.name, "--tls-key-file", pem.name]
        server = subprocess.Popen(["redis-server", *options.split(), *files, "--save", ""], cwd=folder)
        try:
            wait_until(lambda: log.exists() and "Ready to accept" in log.read_text())
            os.environ.update(SKERRY_CACHE_URL=f"rediss://127.0.0.1:{tls_port}", SKERRY_CACHE_CA=str(pem))
            clients = Redis("127.0.0.1", plain_port), connect_cache()
            clients[0].mset({"small": os.urandom(100), "large": os.urandom(1 << 20)})
            for name, case in CASES.items():
                rounds = [[cost(client, *case) for client in clients] for _ in range(ROUNDS)]
                plain, tls = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
                print(f"{name}: {plain:.3f} ms plain, {tls:.3f} ms with TLS ({tls / plain:.2f} times)")
        finally:
            server.kill()
            server.wait()


if __name__ == "__main__":
    main()
