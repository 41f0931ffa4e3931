"""A real etcd server on loopback."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from tests.services.ports import free_ports
from tests.services.programs import etcd_program

START_SECONDS = 60


class EtcdServer:
    """Runs inside a `with` block. `environment` holds the variables that `EtcdStore.from_environment` reads."""

    def __init__(self, folder: Path, *flags: str, scheme: str = "http"):
        self.folder = folder
        self.port, peer_port, self._health_port = free_ports("client", "peer", "health").values()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.environment = {"SKERRY_ETCD_ENDPOINTS": self.url}
        self.peer = peer = f"http://127.0.0.1:{peer_port}"
        self._command = [
            etcd_program(),
            f"--data-dir={folder / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--listen-metrics-urls=http://127.0.0.1:{self._health_port}",
            # A lone member has nobody to wait for before it elects itself.
            "--heartbeat-interval=10",
            "--election-timeout=100",
            *flags,
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start it, or start it again on the same data and ports."""
        self._launch()
        self._await_health()

    def _launch(self, *flags):
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "etcd.log").open("ab") as output:
            self._process = subprocess.Popen([*self._command, *flags], stdout=output, stderr=subprocess.STDOUT)

    def _await_health(self):
        deadline = time.monotonic() + START_SECONDS
        while not self._healthy():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"etcd did not start:\n{(self.folder / 'etcd.log').read_text()[-2000:]}")
            time.sleep(0.02)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _healthy(self):
        connection = HTTPConnection("127.0.0.1", self._health_port, timeout=1)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


@contextmanager
def etcd_cluster(folder: Path, *flags: str):
    """Three members."""
    members = [EtcdServer(folder / f"m{number}", f"--name=m{number}", *flags) for number in range(3)]
    peers = ",".join(f"{member.folder.name}={member.peer}" for member in members)
    with ExitStack() as running:
        for member in members:
            member._launch(f"--initial-cluster={peers}", "--heartbeat-interval=50", "--election-timeout=500")
            running.callback(member.kill)
        for member in members:
            member._await_health()
        yield members
