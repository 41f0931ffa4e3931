"""Reading and changing the Secrets in which the operator keeps what it knows of Kafka."""

from base64 import b64decode, b64encode
from collections.abc import Callable

from skerry_operator.kubernetes.client import ApiError, Body, Kube


async def read_secret(kube: Kube, name: str) -> dict[str, str]:
    return _decoded(await kube.find("GET", f"{kube.core}/secrets/{name}"))


async def change_secret(
    kube: Kube, metadata: Body, change: Callable[[dict[str, str]], dict[str, str]]
) -> dict[str, str]:
    """Makes the Secret if it is missing and has anything to hold, and gives what it then says."""
    path = f"{kube.core}/secrets/{metadata['name']}"
    while True:
        found = await kube.find("GET", path)
        if (wanted := change(_decoded(found))) == _decoded(found):
            return wanted
        data = {key: b64encode(value.encode()).decode() for key, value in wanted.items()}
        try:
            if found:
                await kube.call("PUT", path, found | {"data": data})
            else:
                await kube.call("POST", f"{kube.core}/secrets", {"metadata": metadata, "data": data})
        except ApiError as error:
            if error.status != 409:  # as when our own request has landed unanswered
                raise
        else:
            return wanted


def _decoded(secret: Body | None) -> dict[str, str]:
    return {key: b64decode(value).decode() for key, value in (secret or {}).get("data", {}).items()}
