"""The laptop's Reader: its Inspector, called from synchronous code."""

import os
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from skerry_client.archive import enter_all
from skerry_client.backend import CUT_OFF
from skerry_client.home import Home
from skerry_model.api import CatalogueEntry, InstanceInfo, LogQuery, Logs, ProductQuery, Rebuilt
from skerry_model.events import AnyEvent
from skerry_operator.api.queries.inspector import Inspector

if TYPE_CHECKING:
    from skerry_queues import Broker

P = ParamSpec("P")
T = TypeVar("T")


def _called(find: Callable[[Inspector], Callable[P, T]]) -> Callable[Concatenate["EmbeddedReader", P], T]:
    def call(self: "EmbeddedReader", /, *arguments: P.args, **named: P.kwargs) -> T:
        return find(self.home.inspector)(*arguments, **named)

    return call


def _awaited(
    find: Callable[[Inspector], Callable[P, Coroutine[Any, Any, T]]],
) -> Callable[Concatenate["EmbeddedReader", P], T]:
    def call(self: "EmbeddedReader", /, *arguments: P.args, **named: P.kwargs) -> T:
        return self.home.run(find(self.home.inspector)(*arguments, **named))

    return call


class EmbeddedReader:
    def __init__(self, home: Home) -> None:
        self.home = home

    # These create the home if it does not exist.
    buffer = _awaited(lambda inspector: inspector.buffer)
    read_log = _awaited(lambda inspector: inspector.read_log)
    register = _awaited(lambda inspector: inspector.products.register)
    measure = _called(lambda inspector: inspector.products.measure)
    note = _called(lambda inspector: inspector.products.note)
    listing = _called(lambda inspector: inspector.files.listing)
    read_file = _called(lambda inspector: inspector.files.read)
    begin_upload = _called(lambda inspector: inspector.uploads.begin)
    write_upload = _called(lambda inspector: inspector.uploads.write)
    finish_upload = _called(lambda inspector: inspector.uploads.finish)

    def instances(self, block: str, stage: str | None) -> list[InstanceInfo]:
        return self.home.query(Inspector.instances, block, stage)

    def events(self, block: str, start: int) -> list[AnyEvent]:
        return self.home.query(Inspector.events, block, start)

    def logs(self, block: str, query: LogQuery) -> Logs:
        cut_off = self.home.status(block).reason == CUT_OFF
        logs = self.home.query(Inspector.logs, block, query)
        return logs.model_copy(update={"ended": True}) if cut_off else logs

    def products(self, query: ProductQuery) -> list[CatalogueEntry]:
        return self.home.run(self.home.inspector.products.search(query)) if self.home.exists else []

    def rebuild(self) -> Rebuilt:
        rebuilt = self.home.run(self.home.inspector.products.rebuild()) if self.home.exists else Rebuilt()
        return rebuilt + enter_all(self, place) if (place := os.environ.get("SKERRY_PRODUCTS")) else rebuilt

    def broker(self) -> "Broker":
        from skerry_queues import connect

        return connect({"SKERRY_QUEUES": str(self.home.path / "queues")})
