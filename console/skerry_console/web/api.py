"""The JSON API that the pages call."""

from collections.abc import Mapping
from functools import lru_cache

from aiohttp import web

from skerry_client import Client, NotFound
from skerry_client.graph import graph_of
from skerry_console.web import drafts, instances
from skerry_console.web.answers import Parameters, answering
from skerry_console.web.log_tails import tails
from skerry_console.web.previews import Previews, kind_of
from skerry_console.web.runs import Runs
from skerry_console.web.timeline import timeline
from skerry_console.web.traffic import traffic
from skerry_model.api import CatalogueEntry
from skerry_model.compiler.plan import Plan

_MOST_PRODUCTS = 200
_MOST_FILES = 500


class Api:
    def __init__(self, client: Client, runs: Runs, previews: Previews, place: Mapping[str, str | None]) -> None:
        self._client, self._runs, self._previews, self._place = client, runs, previews, place
        self._plan_of_run = lru_cache(maxsize=16)(self._read_plan)

    def routes(self) -> list[web.RouteDef]:
        client = self._client
        block, product = "/api/blocks/{block}", "/api/products/{block}/{delivery}/{name}"
        reads = {
            "/api/place": lambda _: self._place,
            "/api/buffer": lambda _: client.buffer(),
            "/api/blocks": self._blocks,
            block: self._block,
            f"{block}/causes": lambda asked: instances.causes(client.instances(asked["block"])),
            f"{block}/instances": self._instances,
            f"{block}/timeline": lambda asked: timeline(client.instances(asked["block"], asked.get("stage"))),
            f"{block}/log": lambda asked: tails(client, asked["block"], asked["instance"], asked.number("attempt")),
            "/api/products": self._products,
            product: self._product,
            f"{product}/preview": lambda asked: self._previews.of(self._entry(asked), asked.number("file") or 0),
        }
        acts = {
            f"{block}/cancel": lambda asked: client.cancel(asked["block"]),
            f"{block}/finish": lambda asked: client.finish(asked["block"]),
            f"{block}/rerun": self._rerun,
            f"{block}/dashboard": lambda asked: {"url": client.dashboard(asked["block"], asked["instance"])},
            "/api/check": self._check,
            "/api/submit": lambda asked: {"blocks": self._runs.submit(asked.body)},
        }
        return [web.get(path, answering(read)) for path, read in reads.items()] + [
            web.post(path, answering(act)) for path, act in acts.items()
        ]

    def _blocks(self, _: Parameters) -> object:
        latest_first = sorted(self._client.blocks(), key=lambda status: (status.ended, -(status.started_at or 0)))
        return [status.model_dump(exclude={"stages"}) for status in latest_first]

    def _block(self, asked: Parameters) -> object:
        status = self._client.status(asked["block"])
        try:
            plan = self._plan_of_run(status.name, status.uid, status.run)
        except NotFound:  # it never began
            return {"status": status, "graph": {"nodes": [], "edges": []}, "queues": [], "parameters": {}, "dask": []}
        return {
            "status": status.model_dump(exclude={"stages": {"__all__": {"result"}}}),
            "graph": graph_of({status.name: plan}),
            "queues": traffic(plan, status),
            "parameters": plan.spec.parameters,
            "dask": [name for name, step in plan.stages.items() if step.body.program.dashboard],
            "realtime": plan.spec.type == "realtime",
        }

    def _read_plan(self, block: str, _uid: str, _run: int) -> Plan:
        return self._client.plan(block)

    def _instances(self, asked: Parameters) -> object:
        found = self._client.instances(asked["block"], asked.get("stage"))
        return instances.listing(found, asked.get("search") or "")

    def _rerun(self, asked: Parameters) -> object:
        failed = asked.get("failed") == "true"
        return {"blocks": self._runs.rerun(asked["block"], failed=failed, from_stage=asked.get("from"))}

    def _check(self, asked: Parameters) -> object:
        draft = drafts.check(asked.body)
        names = set(draft.blocks)
        return {"draft": draft, "replaces": [each.name for each in self._client.blocks() if each.name in names]}

    def _products(self, asked: Parameters) -> object:
        found = self._client.products(asked.get("block"), file=asked.get("file"), brief=True)
        search = asked.get("search") or ""
        found = [each for each in reversed(found) if search in f"{each.block}/{each.name}"]
        return {"products": found[:_MOST_PRODUCTS], "total": len(found)}

    def _product(self, asked: Parameters) -> object:
        entry = self._entry(asked)
        files = [{"number": n, "kind": kind_of(file), **file.model_dump()} for n, file in enumerate(entry.files)]
        files.sort(key=lambda file: file["kind"] not in ("image", "fits"))
        shown = entry.model_dump(exclude={"files": True, "folders": True, "links": True, "provenance": {"spec"}})
        return shown | {"files": files[:_MOST_FILES]}

    def _entry(self, asked: Parameters) -> CatalogueEntry:
        for entry in self._client.products(asked["block"], name=asked["name"], delivery=asked["delivery"]):
            return entry
        raise NotFound(f"the catalogue has no {asked['name']} of {asked['block']} in that delivery")
