"""Forwards a local port to a port on a pod's loopback."""

import re
import subprocess
import threading

from skerry_client.cluster.connection import USER, Forbidden
from skerry_model.refusals import Refused


class Forwards:
    def __init__(self, context: str | None, namespace: str) -> None:
        self._kubectl = ["kubectl", f"--namespace={namespace}", *([f"--context={context}"] if context else [])]
        self._namespace = namespace
        self._open: dict[tuple[str, int], tuple[subprocess.Popen[str], int]] = {}

    def port_of(self, pod: str, port: int) -> int:
        """The local port that is forwarded to it, until `close`."""
        if (pod, port) not in self._open or self._open[pod, port][0].poll() is not None:
            command = [*self._kubectl, "port-forward", "--address=127.0.0.1", f"pod/{pod}", f":{port}"]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            assert process.stdout
            said = process.stdout.readline()
            if not (local := re.match(r"Forwarding from 127\.0\.0\.1:(\d+)", said)):
                process.kill()
                why = f"kubectl cannot forward a port of {pod}: {said}{process.communicate()[0]}".strip()
                raise Forbidden(USER, self._namespace, why) if "is forbidden: User " in why else Refused(why)
            threading.Thread(target=process.stdout.read, daemon=True).start()  # kubectl logs each connection
            self._open[pod, port] = process, int(local[1])
        return self._open[pod, port][1]

    def close(self) -> None:
        for process, _ in self._open.values():
            process.kill()
            process.wait()
