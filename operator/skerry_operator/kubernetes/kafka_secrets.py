"""Reading and changing the Secrets in which the operator keeps Kafka logins and unfinished removals."""

from base64 import b64decode, b64encode
from collections.abc import Callable

from tenacity import retry, retry_if_exception

from skerry_operator.kubernetes.client import ApiError, Body, Kube


async def read_secret(kube: Kube, name: str) -> dict[str, str]:
    return _decoded(await kube.find("GET", f"{kube.core}/secrets/{name}"))


# A conflict means that someone else wrote first, or that our own request succeeded but its response was lost.
@retry(retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.status == 409))
async def change_secret(
    kube: Kube, metadata: Body, change: Callable[[dict[str, str]], dict[str, str]]
) -> dict[str, str]:
    """Applies `change` to the Secret's data, and returns the new data. A missing Secret is created, unless empty."""
    path = f"{kube.core}/secrets/{metadata['name']}"
    found = await kube.find("GET", path)
    if (wanted := change(_decoded(found))) != _decoded(found):
        data = {key: b64encode(value.encode()).decode() for key, value in wanted.items()}
        if found:
            await kube.call("PUT", path, found | {"data": data})
        else:
            await kube.call("POST", f"{kube.core}/secrets", {"metadata": metadata, "data": data})
    return wanted


def _decoded(secret: Body | None) -> dict[str, str]:
    return {key: b64decode(value).decode() for key, value in (secret or {}).get("data", {}).items()}
