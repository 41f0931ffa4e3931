"""A block for each kind of engine, with the product that it must give."""

from dataclasses import dataclass
from pathlib import Path

from tests.cluster.harness import block, python, shell

PROGRAMS = Path(__file__).with_name("rows.py")
"""To be uploaded first."""
ROWS = 40
KINDS = ("command", "python", "pool", "dask", "cache", "mpi", "queues", "realtime", "loop", "fan", "claim", "from")

_PRODUCT = {"x": {"product": True}}
# Leaves this attempt's pause in $1.
_BEGIN = """
trap 'exit 0' TERM
set -- $PAUSES
shift $((SKERRY_ATTEMPT < $# ? SKERRY_ATTEMPT - 1 : $# - 1))
"""
_WRITE = """
for n in $(seq 0 $((COUNT - 1))); do
    echo "$TAG $n" >> out/x/rows
    touch scratch/working
    sleep $1
    while [ "$HOLD $SKERRY_ATTEMPT $n" = "True 1 $((COUNT / 2))" ] && [ ! -e scratch/go ]; do
        touch scratch/halfway; sleep 0.1
    done
done
"""
_COPY = """
cat $(find in/ -name rows | sort) > scratch/rows
while read -r row; do echo "$row" >> out/x/rows; touch scratch/working; sleep $1; done < scratch/rows
"""


@dataclass(frozen=True)
class Workload:
    manifest: dict
    rows: str
    """What the file `rows` of the product `last.x` must hold."""


def workload(kind, name, *, hold=False, source=None, pauses=(0.1,)):
    """`claim` needs the storage class `disk`, and `from` a `source`: the workload whose product it copies.

    `pauses` are the seconds that a row takes in each attempt. The last holds for all later ones.
    An engine touches scratch/working at each row.
    """

    def function(stage, called, count=ROWS, **fields):
        fields |= {"with": {"tag": name, "count": count, "hold": hold, "pauses": list(pauses)}}
        return python(stage, called, **fields) | {"python": f"rows:{called}", "inputs": {"code": {"url": "rows.py"}}}

    def command(stage, count=ROWS, **fields):
        env = {"TAG": name, "COUNT": str(count), "HOLD": str(hold), "PAUSES": " ".join(map(str, pauses))}
        return shell(stage, _BEGIN + _WRITE, env=env, **fields)

    def copy(output, stage="last", **fields):
        env = {"PAUSES": " ".join(f"{pause / 5:g}" for pause in pauses)}
        return shell(
            stage, _BEGIN + _COPY, env=env, **({"inputs": {"x": {"from": output}}, "outputs": _PRODUCT} | fields)
        )

    def rows(count=ROWS):
        return "".join(f"{name} {number}\n" for number in range(count))

    spec, expected, plain = {}, rows(), {"x": {}}
    match kind:
        case "command":
            stages = [command("last", outputs=_PRODUCT)]
        case "python":
            stages = [function("last", "write", outputs=_PRODUCT)]
        case "pool":
            items = 1 if hold else 5
            stages = [function("item", "write", 10, forEach=f"range({items})", pool=2, outputs=plain), copy("item.x")]
            expected = rows(10) * items
        case "dask":
            stages = [function("last", "on_workers", engine={"kind": "dask", "workers": 1}, outputs=_PRODUCT)]
        case "cache":
            engine = {"kind": "dask", "workers": 1, "cache": {}}
            stages = [function("last", "through_cache", engine=engine, outputs=_PRODUCT)]
        case "mpi":
            engine = {"kind": "mpi", "ranks": 2, "ranksPerPod": 1}
            stages = [function("last", "on_ranks", engine=engine, outputs=_PRODUCT)]
        case "queues":
            last = function("last", "subscribe", subscribes=["q"], outputs=_PRODUCT)
            stages, spec = [function("send", "publish", publishes=["q"]), last], {"queues": {"q": {}}}
        case "realtime":
            receive = function("receive", "receive", ports={"data": {}}, outputs={"x": {"keep": True, "product": True}})
            stages, spec = [receive, copy("receive.x")], {"type": "realtime"}
        case "loop":
            inputs = {"before": {"from": "step.x", "previous": True}}
            step = command("step", 10, inputs=inputs, outputs={"x": {"copyOf": "before"}})
            stages = [{"name": "cycle", "loop": {"maxIterations": 3}, "stages": [step]}, copy("step.x")]
            expected = rows(10) * 3
        case "fan":
            stages, expected = [command("part", 20, forEach="range(3)", outputs=plain), copy("part.x")], rows(20) * 3
        case "claim":
            write = command("write", 20, outputs={"x": {"storage": "disk", "size": "1Mi"}})
            stages = [write, copy("write.x", "read", forEach="range(3)", outputs=plain), copy("read.x")]
            expected = rows(20) * 3
        case "from":
            stages, expected = [copy(f"{source.manifest['metadata']['name']}/last.x")], source.rows
    # They mostly sleep, and all must fit on the node that a drain leaves.
    return Workload(block(name, *(each | {"resources": {"cpu": "50m"}} for each in stages), **spec), expected)
