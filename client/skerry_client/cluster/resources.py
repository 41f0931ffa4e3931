"""ProcessingBlocks as the API server holds them."""

import json
import re
import time
from typing import Any

from skerry_client.backend import POLL_SECONDS
from skerry_client.cluster.connection import Body, Connection
from skerry_model.compiler.manifest import Manifest
from skerry_model.refusals import NotFound, Refused, unknown
from skerry_model.resource import GROUP, PATHS_ANNOTATION, PLURAL, VERSION
from skerry_model.spec.models import API_VERSION, KIND, OBJECT_NAME_PATTERN

_DELETION_SECONDS = 300


class Resources:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> list[Body]:
        try:
            return list(self._connection.call("GET", self._path())["items"])
        except NotFound:
            raise Refused(f"this cluster does not know the kind {KIND}; install Skerry's Helm chart") from None

    def find(self, name: str) -> Body | None:
        try:
            return self._connection.call("GET", self._path(name)) if re.fullmatch(OBJECT_NAME_PATTERN, name) else None
        except NotFound:
            return None

    def get(self, name: str) -> Body:
        if resource := self.find(name):
            return resource
        raise unknown("block", name, [each["metadata"]["name"] for each in self.all()])

    def create(self, manifest: Manifest, paths: dict[str, str]) -> Body:
        return self._connection.call("POST", self._path(), self._body(manifest, paths))

    def dry_run(self, manifest: Manifest) -> None:
        """Asks whether the block could be created, under a free name since its own may be taken. Nothing is stored."""
        body = self._body(manifest, {})
        if self.find(manifest.name):
            body["metadata"]["generateName"] = body["metadata"].pop("name")[:50].rstrip(".-") + "-"
        self._connection.call("POST", self._path(), body, {"dryRun": "All", "fieldValidation": "Strict"})

    def replace_spec(self, resource: Body, spec: Body, paths: dict[str, str]) -> Body:
        metadata = resource["metadata"]
        return self._patch(
            resource,
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "add", "path": "/metadata/annotations", "value": _annotations(metadata, paths)},
            {"op": "add", "path": "/spec", "value": spec | {"cancel": False, "finish": False}},
        )

    def cancel(self, resource: Body) -> Body:
        return self._patch(resource, {"op": "add", "path": "/spec/cancel", "value": True})

    def finish(self, resource: Body) -> Body:
        return self._patch(resource, {"op": "add", "path": "/spec/finish", "value": True})

    def delete(self, resource: Body) -> None:
        """Returns once the resource has gone. The operator clears up after that."""
        name, uid = resource["metadata"]["name"], resource["metadata"]["uid"]
        try:
            self._connection.call("DELETE", self._path(name), {"preconditions": {"uid": uid}})
        except NotFound:
            return
        deadline = time.monotonic() + _DELETION_SECONDS
        while (now := self.find(name)) and now["metadata"]["uid"] == uid:
            if time.monotonic() > deadline:
                raise Refused(f"{name} is marked for deletion, but a finalizer holds it")
            time.sleep(POLL_SECONDS)

    def _patch(self, resource: Body, *operations: Body) -> Body:
        same = {"op": "test", "path": "/metadata/uid", "value": resource["metadata"]["uid"]}
        return self._connection.call("PATCH", self._path(resource["metadata"]["name"]), [same, *operations])

    def _path(self, *name: str) -> str:
        return self._connection.path(f"/apis/{GROUP}/{VERSION}", PLURAL, *name)

    def _body(self, manifest: Manifest, paths: dict[str, str]) -> Body:
        if (named := manifest.metadata.get("namespace")) and named != self._connection.namespace:
            raise Refused(f"{manifest.name} belongs in the namespace {named}; give --namespace {named}")
        metadata = {
            "name": manifest.name,
            "labels": manifest.metadata.get("labels") or {},
            "annotations": _annotations(manifest.metadata, paths),
        }
        return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": manifest.spec}


def paths_of(resource: Body) -> dict[str, str]:
    return dict(json.loads(resource["metadata"].get("annotations", {}).get(PATHS_ANNOTATION, "{}")))


def _annotations(metadata: Body, paths: dict[str, str]) -> dict[str, Any]:
    others = {key: value for key, value in (metadata.get("annotations") or {}).items() if key != PATHS_ANNOTATION}
    return others | ({PATHS_ANNOTATION: json.dumps(paths, separators=(",", ":"))} if paths else {})
