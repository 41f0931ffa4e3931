"""Run by the chart once the operator is gone: stops the engines, and lets blocks be deleted without it."""

import asyncio
import os
from contextlib import suppress

from skerry_model.resource import FINALIZER
from skerry_operator.cluster.blocks import finalizer_patch
from skerry_operator.cluster.kube import ApiError, Kube
from skerry_operator.launchers.pod_specs import ENGINES


async def release(kube: Kube) -> None:
    while held := [
        each["metadata"] for each in await kube.list(kube.blocks) if FINALIZER in each["metadata"].get("finalizers", [])
    ]:
        for metadata in held:
            with suppress(ApiError):  # it has changed, and is listed again
                await kube.call("PATCH", f"{kube.blocks}/{metadata['name']}", finalizer_patch(metadata, wanted=False))
        await asyncio.sleep(0.5)
    await kube.call("DELETE", kube.pods, labelSelector=ENGINES)


async def main() -> None:
    kube = Kube(os.environ["SKERRY_NAMESPACE"])
    try:
        await release(kube)
    finally:
        await kube.close()


if __name__ == "__main__":
    asyncio.run(main())
