"""An admission webhook on loopback, standing for a cluster's own policies."""

import base64
import json
import ssl
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.cluster.harness import BUSYBOX, run, until

_ENGINE = {"app.kubernetes.io/component": "engine"}


@contextmanager
def admission_webhook(release, verdict, patch=None, hold=lambda name: None):
    """Gives this verdict and patch for each engine pod of the release, once `hold` has returned for its name."""
    asked = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hold(review["request"]["name"])
            response = {"uid": review.pop("request")["uid"], **verdict}
            if patch:
                response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": response}).encode())
            asked.set()

    def is_in_force():
        probe = [
            "run",
            "probe",
            f"--image={BUSYBOX}",
            "--labels=app.kubernetes.io/component=engine",
            "--dry-run=server",
        ]
        release.kubectl(*probe, check=False)
        return asked.is_set()

    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        key, certificate = Path(folder, "key"), Path(folder, "certificate")
        subject = ["-subj", "/CN=webhook", "-addext", "subjectAltName=IP:127.0.0.1"]
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, "-keyout", key, "-out", certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            release.apply(_configuration(release.namespace, server.server_port, certificate.read_bytes()))
            until(is_in_force)
            yield
        finally:
            release.kubectl("delete", "mutatingwebhookconfiguration", release.namespace, check=False)
            server.shutdown()


def _configuration(namespace, port, authority):
    webhook = {
        "name": "policy.skerry.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": base64.b64encode(authority).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": _ENGINE},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    return kind | {"metadata": {"name": namespace}, "webhooks": [webhook]}
