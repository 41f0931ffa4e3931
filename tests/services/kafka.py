"""A real Kafka broker on loopback, with a password, an authorizer and Kafka's default limits."""

import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.services.certificates import issue
from tests.services.ports import free_ports
from tests.services.programs import java_program, kafka_jars

HOST = "127.0.0.1"
USERNAME = "skerry"
MECHANISM = "SCRAM-SHA-256"
START_SECONDS = 180
REAUTH_SECONDS = 3
"""After which a connection to the TLS port must log in again."""

SETTINGS = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=INTERNAL
listeners=CLIENT://{host}:{client},TLS://{host}:{tls},CONTROLLER://{host}:{controller},INTERNAL://{host}:{internal}
listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,TLS:SASL_SSL,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-256
listener.name.client.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.tls.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.tls.sasl.enabled.mechanisms=SCRAM-SHA-256,PLAIN
listener.name.tls.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
  user_skerry="{password}";
listener.name.tls.scram-sha-256.connections.max.reauth.ms={reauth}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:skerry;User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location={folder}/tls.pem
log.dirs={folder}/data
offsets.topic.replication.factor=1
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
"""


class KafkaServer:
    """Runs inside a `with` block. `kill` and `start` make an outage that keeps the data and the address."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = folder / "server.properties"
        self._log = folder / "server.log"
        self._ports = free_ports("client", "tls", "controller", "internal")
        self._password = secrets.token_hex(16)
        self._java = [str(java_program()), "-Xmx512m", "-cp", f"{kafka_jars()}/*"]

        self.environment = {
            "SKERRY_QUEUES": f"kafka://{HOST}:{self._ports['client']}",
            "SKERRY_KAFKA_PROTOCOL": "SASL_PLAINTEXT",
            "SKERRY_KAFKA_MECHANISM": MECHANISM,
            "SKERRY_KAFKA_USERNAME": USERNAME,
            "SKERRY_KAFKA_PASSWORD": self._password,
        }
        issue(folder, "kafka")
        certificate = (folder / "kafka.crt").read_text()
        (folder / "tls.pem").write_text((folder / "kafka.key").read_text() + certificate)
        self.tls_environment = self.environment | {
            "SKERRY_QUEUES": f"kafka://{HOST}:{self._ports['tls']}",
            "SKERRY_KAFKA_PROTOCOL": "SASL_SSL",
            "SKERRY_KAFKA_CA": certificate,
        }

    def __enter__(self) -> "KafkaServer":
        terms = {"password": self._password, "reauth": REAUTH_SECONDS * 1000, **self._ports}
        self._settings.write_text(SETTINGS.format(host=HOST, folder=self._folder, **terms))
        user = f"{MECHANISM}=[name={USERNAME},password={self._password}]"
        arguments = ["format", "-t", "c2tlcnJ5LXRlc3Qta2Fma2E", "-c", str(self._settings), "--add-scram", user]
        subprocess.run([*self._java, "kafka.tools.StorageTool", *arguments], check=True, stdout=subprocess.DEVNULL)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._process = subprocess.Popen([*self._java, "kafka.Kafka", str(self._settings)], stdout=log, stderr=log)
        try:
            self._wait_until_listening()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """An outage in which connections stay open, and nothing answers."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self._ports["client"])) == 0:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-3000:]}")
