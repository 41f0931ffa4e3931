"""Uploads the local files that a block names to the cluster."""

import os
from functools import partial
from pathlib import Path

from skerry_buffer.buffer import IMPORTS
from skerry_buffer.imports import redirected
from skerry_buffer.sources import until_unchanged
from skerry_client import uploading
from skerry_client.backend import OnTransfer, Request
from skerry_client.cluster.operator_api import OperatorApi
from skerry_client.local_paths import static_paths
from skerry_model.refusals import NotFound


class Inputs:
    """Each input is stored under a digest of its content, so that a later upload cannot change a run's input."""

    def __init__(self, request: Request, home: Path, on_transfer: OnTransfer) -> None:
        self._contents: dict[str, uploading.Content] = {}
        self._on_transfer = on_transfer
        self.paths: dict[str, str] = {}
        """Where each path leads, relative to the imports."""
        for path in dict.fromkeys(static_paths(request.manifest.plan)[0]):
            local = redirected(path, request.typed)
            source = Path(request.folder or "", os.path.expanduser(local))  # noqa: PTH111 - Path raises for "~odd"
            if local == path and path in request.earlier:
                self.paths[path] = request.earlier[path]
            elif source.is_absolute() and source.exists():
                with uploading.refusing(source):
                    measure = partial(uploading.measure, source, uploading.name_of(source), home, on_transfer)
                    content = until_unchanged(measure)
                self.paths[path] = f"by-content/{content.digest}/{content.name}"
                self._contents[self.paths[path]] = content

    def send(self, api: OperatorApi) -> None:
        for destination, content in self._contents.items():
            try:
                api.listing(f"{IMPORTS}/{destination}")
            except NotFound:
                with uploading.refusing(content.name):
                    uploading.send(api, content, destination, self._on_transfer, overwrite=False)
