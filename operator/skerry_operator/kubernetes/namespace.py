"""Distinguishes the deletion of one block from the loss of its whole namespace."""

import os

from skerry_operator.kubernetes.client import ApiError, Kube
from skerry_operator.kubernetes.settings import Settings


async def buffer_claim_uid(kube: Kube) -> str:
    """A restore makes the claim anew, as it does the blocks. So while this stays, a missing block was deleted."""
    name = Settings.from_environment(os.environ).buffer_claim
    return str((await kube.call("GET", f"{kube.core}/persistentvolumeclaims/{name}"))["metadata"]["uid"])


async def is_terminating(kube: Kube) -> bool:
    """The operator may not read its namespace, but one that is terminating refuses even a dry run of a new object."""
    try:
        await kube.call("POST", f"{kube.core}/events", {"metadata": {"generateName": "skerry-"}}, dryRun="All")
    except ApiError as error:
        return error.status == 404 or "being terminated" in str(error)
    return False
