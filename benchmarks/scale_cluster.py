"""A real API server and etcd on loopback, with no kubelets, and the real operator as a process beside them."""

import asyncio
import os
import secrets
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import psutil
import yaml

from skerry_operator.kubernetes.client import UNREACHABLE, ApiError, Kube
from tests.services.certificates import issue
from tests.services.etcd import EtcdServer
from tests.services.ports import free_port
from tests.services.programs import LAB_HOME, ROOT

NAMESPACE = "default"
HOST = "127.0.0.1"


async def until(condition: Callable[[], Awaitable[object]], pause: float = 0.1) -> None:
    async with asyncio.timeout(3600):
        while not await condition():
            await asyncio.sleep(pause)


@contextmanager
def running(command: list[str], log: Path, environment: dict[str, str]) -> Iterator[psutil.Popen]:
    with log.open("ab") as output:
        process = psutil.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        yield process
    finally:
        if process.is_running():
            process.kill()
            process.wait()


@asynccontextmanager
async def api_server(folder: Path) -> AsyncIterator[Kube]:
    """This process then finds the server as a pod would, and so do its children."""
    program, port, token = LAB_HOME / "bin/kube-apiserver", free_port(), secrets.token_hex()
    if not program.exists():
        raise SystemExit(f"{program} is missing: run `make cluster-tools`")
    key, certificate = folder / "tls.key", folder / "ca.crt"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=scale"]
    request += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", str(key), "-out", str(certificate)]
    subprocess.run(request, check=True, capture_output=True)
    (folder / "token").write_text(token)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    os.environ.update(
        KUBERNETES_SERVICE_HOST=HOST,
        KUBERNETES_SERVICE_PORT=str(port),
        SKERRY_SERVICE_ACCOUNT=str(folder),
        no_proxy=HOST,
    )
    with ExitStack() as stack:
        flags = {
            "etcd-servers": stack.enter_context(EtcdServer(folder / "etcd")).url,
            "bind-address": HOST,
            "advertise-address": HOST,
            "secure-port": port,
            "endpoint-reconciler-type": "none",  # which would refuse a loopback address
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-issuer": f"https://{HOST}",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "kubelet-preferred-address-types": "InternalIP",
            "disable-admission-plugins": "TaintNodesByCondition",  # no controller runs that would lift the taint
        }
        command = [str(program), *(f"--{name}={value}" for name, value in flags.items())]
        stack.enter_context(running(command, folder / "apiserver.log", {"GOGC": "400"}))
        kube = Kube(NAMESPACE)
        try:
            await _set_up_cluster(kube)
            yield kube
        finally:
            await kube.close()


async def _set_up_cluster(kube: Kube) -> None:
    async def answers(path: str) -> bool:
        try:
            async with kube.open("GET", path):
                return True
        except (ApiError, *UNREACHABLE):
            return False

    await until(lambda: answers("/readyz"))
    await until(lambda: answers(kube.core))
    definition = yaml.safe_load((ROOT / "helm/crds/processingblocks.yaml").read_text())
    await kube.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    await kube.call("POST", f"{kube.core}/serviceaccounts", {"metadata": {"name": "engine"}})
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    await kube.call("POST", f"{kube.core}/persistentvolumeclaims", {"metadata": {"name": "buffer"}, "spec": claim})
    await until(lambda: answers(kube.blocks))


@contextmanager
def operator(folder: Path, etcd: EtcdServer, port: int, **settings: object) -> Iterator[psutil.Popen]:
    settings |= {"namespace": NAMESPACE, "pod_name": "operator", "pod_ip": HOST, "node_name": "node-0"}
    settings |= {"buffer": folder / "buffer", "buffer_claim": "buffer", "image": "skerry", "user": 1000, "group": 1000}
    settings |= {"encryption_key": secrets.token_hex(), "queues": folder / "queues"}
    settings |= {"engine_service_account": "engine", "api_token": secrets.token_hex()}
    (certificates := folder / "api").mkdir(exist_ok=True)
    issue(certificates, "tls", issue(certificates, "ca"))
    settings |= {"listen_host": HOST, "listen_port": port, "report_port": (reports := free_port())}
    settings |= {"api_url": f"https://{HOST}:{reports}", "api_certificates": certificates}
    passed_on = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "SKERRY_SERVICE_ACCOUNT", "PYTHONPATH")
    environment = {name: os.environ[name] for name in passed_on if name in os.environ} | etcd.environment
    environment |= {f"SKERRY_{name.upper()}": str(value) for name, value in settings.items()}
    with running([sys.executable, "-m", "skerry_operator"], folder / "operator.log", environment) as process:
        yield process
