"""Requests to the API server, with a kubectl context's address and credentials."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import urllib3
import yaml
from kubernetes import client, config

from skerry_client.backend import Unreachable
from skerry_model.refusals import NotFound, Refused

Body = dict[str, Any]
Query = Mapping[str, object]

VIEWER, USER = "skerry-viewer", "skerry-user"

_CONNECT_SECONDS = 10


class Forbidden(Refused):
    """The user's role does not allow it."""

    def __init__(self, role: str, namespace: str, why: str) -> None:
        super().__init__(f"you need the role {role} in the namespace {namespace!r}: {why}")


class Connection:
    def __init__(self, api: Any, namespace: str) -> None:
        self._api, self.namespace = api, namespace

    @classmethod
    def from_context(cls, context: str | None, namespace: str | None) -> "Connection":
        file = os.environ.get("KUBECONFIG") or "~/.kube/config"
        try:
            loader = config.kube_config.KubeConfigLoader(_merged(file), active_context=context)
            settings = client.Configuration()
            loader.load_and_set(settings)
        except (config.ConfigException, yaml.YAMLError) as error:
            raise Refused(f"cannot use the kubectl context from {file}: {error}") from None
        return cls(
            client.ApiClient(settings), namespace or loader.current_context["context"].get("namespace") or "default"
        )

    def close(self) -> None:
        self._api.close()

    def path(self, group: str, *parts: str) -> str:
        """The path of a kind of object in the namespace, or of one object."""
        return "/".join([group, "namespaces", *(segment(part) for part in (self.namespace, *parts))])

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> urllib3.BaseHTTPResponse:
        """Returns the response whatever its status. `timeout` is the longest silence, in seconds."""
        # The package adds the credentials, and renews them. Its typed calls would take a second to load.
        _, url, signed, _, _ = self._api.param_serialize(
            method, path, header_params=dict(headers or {}), auth_settings=["BearerToken"]
        )
        if given := {key: value for key, value in (query or {}).items() if value is not None}:
            url += f"?{urlencode(given, errors='replace')}"
        limits = urllib3.Timeout(connect=_CONNECT_SECONDS, read=timeout)
        try:
            pool: urllib3.PoolManager = self._api.rest_client.pool_manager
            return pool.request(method, url, body=body, headers=signed, timeout=limits, retries=False)
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"cannot reach the cluster at {self._api.configuration.host}: {error}") from None

    def call(self, method: str, path: str, body: object = None, query: Query | None = None) -> Body:
        """A request about Kubernetes' own objects. A patch is a JSON Patch."""
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        content = None if body is None else json.dumps(body).encode()
        response = self.send(method, path, query, content, {"Content-Type": kind, "Accept": "application/json"})
        if response.status < 300:
            answer: Body = response.json()
            return answer
        if lacks_right(response):
            raise Forbidden(VIEWER if method == "GET" else USER, self.namespace, explanation(response))
        fault = Unreachable if is_temporary(response) else NotFound if response.status == 404 else Refused
        raise fault(f"the cluster says: {explanation(response)}")


def segment(name: str) -> str:
    """Quotes a name as one path segment. An empty name or a dot would address the whole collection."""
    if not name.strip("."):
        raise NotFound(f"{name!r} is not a name")
    return quote(name, safe=":", errors="replace")


def is_temporary(response: urllib3.BaseHTTPResponse) -> bool:
    return response.status in (429, 500, 502, 503, 504)


def lacks_right(response: urllib3.BaseHTTPResponse) -> bool:
    """A quota or an admission policy answers 403 too, and no role would help there."""
    return response.status == 403 and "is forbidden: User " in explanation(response)


def explanation(response: urllib3.BaseHTTPResponse) -> str:
    """Kubernetes puts its error text in `message`, and the operator in `error`."""
    with suppress(ValueError, KeyError, AttributeError):
        answer = response.json()
        return str(answer.get("error") or answer["message"])
    return f"{response.status} {response.data[:300].decode(errors='replace').strip()}"


def _merged(file: str) -> Any:
    if (merged := config.kube_config.KubeConfigMerger(file).config) is None:
        raise config.ConfigException("there is no such file; set KUBECONFIG")
    return merged
