"""Short Python items on a cluster: in a pool, beside a pod for each.

    python -m benchmarks.pools [--items 1000] [--pod-items 100]

Each clock runs from creating the resource to seeing its status succeed, so the pool's includes starting its pods.
"""

import argparse

from benchmarks.cluster_steps import Bench
from tests.cluster.harness import ON_SHARED_STORAGE, Release

TARGET = 20
# A function that Skerry's own image has, and that returns at once. Its result is stored like any other.
FUNCTION = "inspect:isclass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--pool", type=int, default=4, help="how many warm pods")
    parser.add_argument("--pod-items", type=int, default=100, help="how many items to measure with a pod for each")
    parser.add_argument("--pods", type=int, default=20, help="how many of those pods run at once")
    options = parser.parse_args()
    items, fewer = options.items, options.pod_items
    if fewer < 2:
        parser.error("--pod-items must be at least 2")
    stage = {"name": "work", "python": FUNCTION}
    with Release.installed(*ON_SHARED_STORAGE) as release:
        bench = Bench(release)
        alone = bench.skerry([stage])
        pooled = bench.skerry([stage | {"forEach": f"range({items})", "pool": options.pool}])
        print(f"{items:,} items in a pool of {options.pool}: {pooled:.1f} s", flush=True)
        apart = bench.skerry([stage | {"forEach": f"range({fewer})", "maxParallel": options.pods}])
    print(f"{fewer:,} items with a pod for each, {options.pods} at once: {apart:.1f} s")
    scaled = alone + (apart - alone) * (items - 1) / (fewer - 1)  # the wait for the first pod comes only once
    if fewer != items:
        print(f"a pod for each was measured on {fewer:,} items, not {items:,}, and is scaled up to {scaled:.0f} s")
    print(f"the pool is {scaled / pooled:.1f} times faster; the target is at least {TARGET}")


if __name__ == "__main__":
    main()
