"""Runs every benchmark, or those that are named, each in a process of its own."""

import subprocess
import sys

ALL = [
    "cluster_steps",
    "pools",
    "islands",
    "laptop_steps",
    "queue_throughput",
    "scale",
    "growth",
    "flow",
    "receive",
    "scheduling",
]

for name in sys.argv[1:] or ALL:
    print(f"== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
