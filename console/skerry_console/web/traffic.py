"""Each queue's traffic and lag, from the counters of the stages at its ends."""

from skerry_model.compiler.plan import Plan
from skerry_model.record import Record
from skerry_model.status import BlockStatus


class Subscription(Record):
    stage: str
    received: int
    dropped: int
    lag: int | None
    """Messages that a reader has yet to take. None for a global queue, to which others publish too."""


class Traffic(Record):
    queue: str
    delivery: str
    publishers: list[str]
    published: int
    dropped: int
    """Dropped by publishers that do not block on a full queue."""
    subscriptions: list[Subscription]


def traffic(plan: Plan, status: BlockStatus) -> list[Traffic]:
    return [_of_queue(name, plan, status) for name in plan.spec.queues]


def _of_queue(name: str, plan: Plan, status: BlockStatus) -> Traffic:
    def count(what: str, *stages: str) -> int:
        return sum(status.stages[stage].counters.get(f"{name}.{what}", 0) for stage in stages)

    def lag(stage: str) -> int | None:
        if queue.global_:
            return None
        sharing = subscribers if queue.delivery == "shared" else [stage]
        readers = 1 if queue.delivery == "shared" else max(1, sum(status.stages[stage].instances.values()))
        return max(0, published - (count("received", *sharing) + count("dropped", *sharing)) // readers)

    queue = plan.spec.queues[name]
    programs = {stage: step.body.program for stage, step in plan.stages.items() if stage in status.stages}
    publishers = [stage for stage, program in programs.items() if name in program.publishes]
    subscribers = [stage for stage, program in programs.items() if name in program.subscribes]
    published = count("published", *publishers)
    return Traffic(
        queue=name,
        delivery=queue.delivery,
        publishers=publishers,
        published=published,
        dropped=count("dropped", *(stage for stage in publishers if stage not in subscribers)),
        subscriptions=[
            Subscription(
                stage=stage, received=count("received", stage), dropped=count("dropped", stage), lag=lag(stage)
            )
            for stage in subscribers
        ],
    )
