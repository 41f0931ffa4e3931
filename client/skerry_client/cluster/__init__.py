"""A cluster as a back end, through a kubectl context."""

from importlib.util import find_spec
from pathlib import Path

from skerry_client.backend import Backend
from skerry_model.refusals import Refused


def connect(context: str | None, namespace: str | None, home: Path) -> Backend:
    if find_spec("kubernetes") is None:
        raise Refused("a cluster needs the package `kubernetes`: pip install 'skerry[cluster]'")
    from skerry_client.cluster.backend import Cluster
    from skerry_client.cluster.connection import Connection

    return Cluster(Connection.from_context(context, namespace), home, context)
