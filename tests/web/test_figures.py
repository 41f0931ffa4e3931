"""The timeline's spans and the queues' lag."""

from skerry_console.web.timeline import timeline
from skerry_console.web.traffic import traffic
from skerry_model.api import InstanceInfo, Launch
from skerry_model.compiler.block import compile_block
from skerry_model.status import BlockStatus, StageStatus


def instance(id, phase, *launches):
    return InstanceInfo(id=id, stage="s", place=[], hidden=False, phase=phase, fired_at=1, launches=list(launches))


def test_waiting_is_apart_from_starting_and_from_work():
    failed = Launch(attempt=1, launched_at=3, started_at=4, ended_at=6, cause="Error")
    (row,) = timeline([instance("s", "Running", failed, Launch(attempt=2, launched_at=8, started_at=9))], now=12)
    assert [(span.kind, span.start, span.end) for span in row.spans] == [
        ("waiting", 1, 3),
        ("starting", 3, 4),
        ("failed", 4, 6),
        ("waiting", 6, 8),
        ("starting", 8, 9),
        ("running", 9, 12),
    ]


def test_a_large_fan_out_keeps_its_failures_and_its_slowest():
    launches = [Launch(attempt=1, launched_at=1, started_at=1, ended_at=2 + n) for n in range(100)]
    launches[5] = launches[5].model_copy(update={"cause": "Error"})
    rows = timeline([instance(f"s.{n}", "Succeeded", launch) for n, launch in enumerate(launches)])
    assert [row.label for row in rows] == ["s.5", *(f"s.{n}" for n in range(99, 93, -1)), "93 more of s"]


def test_lag_is_for_each_reader_of_a_broadcast_and_for_all_readers_of_a_shared_queue():
    stages = [
        {"name": "put", "python": "m:f", "publishes": ["all", "one"]},
        {"name": "get", "python": "m:f", "subscribes": ["all", "one"], "forEach": [0, 1]},
    ]
    plan = compile_block("b", {"queues": {"all": {}, "one": {"delivery": "shared"}}, "stages": stages})
    put = StageStatus(phase="Running", counters={"all.published": 100, "one.published": 100})
    get = StageStatus(phase="Running", instances={"Running": 2}, counters={"all.received": 80, "one.received": 80})
    found = traffic(plan, BlockStatus(name="b", phase="Running", stages={"put": put, "get": get}))
    assert [each.subscriptions[0].lag for each in found] == [60, 20]
