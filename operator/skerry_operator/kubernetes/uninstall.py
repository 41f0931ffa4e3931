"""Run by the chart once the operator is gone: stops the engines."""

import asyncio
import os

from skerry_operator.kubernetes.client import Kube
from skerry_operator.kubernetes.pods.specs import ENGINES


async def main() -> None:
    kube = Kube(os.environ["SKERRY_NAMESPACE"])
    try:
        await kube.call("DELETE", kube.pods, labelSelector=ENGINES)
    finally:
        await kube.close()


if __name__ == "__main__":
    asyncio.run(main())
