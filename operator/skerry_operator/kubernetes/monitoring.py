"""Monitoring: Prometheus metrics, and a line of JSON for each thing that happens."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from skerry_buffer import Buffer
from skerry_model import events
from skerry_model.events import AnyEvent
from skerry_operator.controller.block import BlockController
from skerry_operator.core.state import State

_log = logging.getLogger("skerry")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        return json.dumps(line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


class Monitor(Collector):
    def __init__(self, buffer: Buffer, controllers: Callable[[], Sequence[BlockController] | None]) -> None:
        """`controllers` gives None on a standby."""
        self._buffer, self._controllers = buffer, controllers
        self._registry = registry = CollectorRegistry()
        self._blocks = Counter("skerry_blocks_ended", "Runs of blocks that have ended", ["phase"], registry=registry)
        self._attempts = Counter("skerry_attempts_ended", "Attempts that have ended", ["outcome"], registry=registry)
        self._commits = Histogram(
            "skerry_commit_seconds", "Time to commit decisions", buckets=_BUCKETS, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def committed(self, state: State, decided: Sequence[AnyEvent], seconds: float) -> None:
        """Messages are left out of the log, since they quote what users' programs printed."""
        self._commits.observe(seconds)
        for event in decided:
            fields: dict[str, object] = {
                "block": state.submission.name,
                "run": state.submission.run,
                "instance": event.instance,
            }
            if isinstance(event, events.Launched):
                fields |= {"attempt": event.attempt, "machines": event.machines}
            elif isinstance(event, events.Exited):
                self._attempts.labels(event.exit.cause or "Succeeded").inc()
                fields |= {"cause": event.exit.cause, "code": event.exit.code}
            elif isinstance(event, events.Ended) and not event.instance:
                self._blocks.labels(event.phase).inc()
                fields |= {"phase": event.phase, "reason": event.reason}
            else:
                continue
            _log.info(event.event, extra={"fields": fields})

    def collect(self) -> Iterator[GaugeMetricFamily]:
        leading = self._controllers()
        live = leading or ()
        running = sum(len(each.attempts) for each in live)
        fired = sum(len(tasks) for each in live for tasks in each.state.busy.values())
        total, free = self._buffer.disk_space()
        for name, meaning, value in [
            ("leader", "1 if this replica leads", leading is not None),
            ("blocks_live", "Blocks that have not ended", len(live)),
            ("engines_running", "Engines that have been launched", running),
            ("engines_waiting", "Engines that wait for resources, inputs or a back-off", max(0, fired - running)),
            ("buffer_free_bytes", "Free space in the buffer", free),
            ("buffer_size_bytes", "Size of the buffer's file system", total),
        ]:
            yield GaugeMetricFamily(f"skerry_{name}", meaning, value=float(value))

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
