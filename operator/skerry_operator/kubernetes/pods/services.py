"""Gives an engine's ports an address that outlasts its attempts."""

from skerry_engines.kinds.member import MAIN
from skerry_model.engine import EngineConfig, Port
from skerry_model.events import Submission
from skerry_model.resource import GROUP
from skerry_operator.kubernetes.client import ApiError, Kube
from skerry_operator.kubernetes.pods.network_policies import admit_anyone, remove_policy
from skerry_operator.kubernetes.pods.specs import SERVICE_LABEL, owned_metadata
from skerry_operator.launchers.launcher import CannotStart

_FIRST_CHOSEN = 20_000


async def open_service(kube: Kube, name: str, engine: EngineConfig, block: Submission) -> tuple[str, dict[str, Port]]:
    ports = {
        key: port.model_copy(update={"number": port.number or number})
        for number, (key, port) in enumerate(engine.ports.items(), _FIRST_CHOSEN)
    }
    listener = {SERVICE_LABEL: name, f"{GROUP}/member": MAIN}
    spec = {
        "selector": listener,
        "ports": [
            {"name": f"p{n}", "port": each.number, "protocol": each.protocol} for n, each in enumerate(ports.values())
        ],
        "publishNotReadyAddresses": True,
    }
    try:
        await admit_anyone(kube, name, listener, ports.values(), block)
        await kube.ensure(f"{kube.core}/services", {"metadata": owned_metadata(name, block), "spec": spec})
        service = await kube.call("GET", f"{kube.core}/services/{name}")
    except ApiError as error:
        raise CannotStart(f"its ports could not be opened: {error}") from None
    return service["spec"]["clusterIP"], ports


async def close_service(kube: Kube, name: str) -> None:
    await kube.find("DELETE", f"{kube.core}/services/{name}")
    await remove_policy(kube, name)
