"""Evaluates a task's program into the work that its attempts share."""

from typing import Any

from skerry_buffer.layout import ProductId, StoredId
from skerry_model import units
from skerry_model.compiler.plan import FETCHING, Feed, Program
from skerry_model.digests import digest
from skerry_model.engine import RETENTION, Demand, EngineConfig, Pool, QueueLink
from skerry_model.events import Source, Work
from skerry_model.expressions.expression import ExpressionError
from skerry_model.problems import suggest
from skerry_model.product import destination_of
from skerry_model.spec.models import Queue
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.links import ExpressionContext, LinksCheck, applies
from skerry_operator.core.provenance import describe
from skerry_operator.core.state import State
from skerry_operator.core.views import identity_of

FETCH = "skerry_engines.staging:fetch"
RECALL = "skerry_engines.moving:recall"
DELIVER = "skerry_engines.delivery:deliver"
_MAX_LAG = "10s"


def evaluate_work(instance: Task, links: LinksCheck, view: ExpressionContext) -> Work:
    state, program = view.state, instance.step.program
    found = {name: _source(feed, links, view) for name, feed in program.inputs.items()}
    inputs = {name: _in_reach(instance, name, source, state) for name, source in found.items() if source}
    sizes = {name: formula.evaluate(view) for name, formula in program.sizes.items()}
    claims = {name: size for name, size in sizes.items() if state.storage_of(instance.step.stage, name)}
    space = sum(size for name, size in sizes.items() if name not in claims)
    fans = [step for step in instance.step.lineage if step.kind == "fan"]
    resources = {name: formula.evaluate(view) for name, formula in program.resources.items()}
    engine: dict[str, Any] = {
        "index": instance.place[fans[-1].depth] if fans else None,
        "kind": program.kind,
        "dashboard": program.dashboard,
        "cache": program.cache,
        "queues": global_links(state, program),
        "command": program.command and program.command.evaluate(view),
        "python": program.python,
        "arguments": {name: formula.evaluate(view) for name, formula in program.arguments.items()},
        "env": {name: formula.evaluate(view) for name, formula in program.env.items()},
        "image": (program.image.evaluate(view) or None) if program.image else None,
        "demand": Demand(
            millicpus=resources.pop("cpu", 0), memory=resources.pop("memory", 0), extended=resources, space=space
        ),
        "pod": program.pod,
        "inputs": list(inputs),
        "outputs": list(program.outputs),
        "ports": {name: formula.evaluate(view) for name, formula in program.ports.items()},
        "realtime": state.realtime,
        "run": state.submission.run,
        "journal": state.names.journal(instance.id) if program.kind == "stream" else None,
        **{name: formula.evaluate(view) for name, formula in program.counts.items()},
    }
    if program.pooled and instance.parent:
        engine["pool"] = Pool(name=instance.parent.id, shared=program.shared_inputs)
    if product := instance.step.delivers:
        arguments = _delivery(state, product, inputs["product"])
        engine |= {"python": DELIVER, "arguments": arguments, "pod": _archive_access(state)}
    linked = [identity_of(seen.instance, link.target) for link, seen in links.held.items() if seen.instance]
    upstream = digest([linked, [view.variable(fan, "item") for fan in fans]])
    return Work(
        engine=_engine(state, instance.step.stage, instance.id, engine), inputs=inputs, claims=claims, upstream=upstream
    )


def transfer_work(state: State, source: Source, reader: EngineConfig) -> Work:
    """A source's transfer task. For a URL it gets its first reader's environment and secrets, for the credentials."""
    engine: dict[str, Any] = {"outputs": ["data"]}
    if far := source.moves:
        engine |= {"python": RECALL, "inputs": ["source"], "pod": reader.pod}
        if far.folder:  # a product, which is checked against the record beside it
            far = far.model_copy(update={"folder": destination_of(far.folder)})
            engine["arguments"] = {"product": True}
        return Work(engine=_engine(state, reader.stage, source.instance, engine), inputs={"source": far})
    is_product = any(source.url in products.values() for products in state.dependencies.values())
    access = {"pod": _archive_access(state)} if is_product else {"env": reader.env, "pod": reader.pod}
    engine |= {"python": FETCH, "arguments": {"url": source.url}, **access}
    return Work(engine=_engine(state, reader.stage, source.instance, engine))


def recompute_work(task: Task, name: str) -> Work:
    """An item of a pool is repeated alone, since its pool has gone."""
    assert task.work
    engine = task.work.engine.model_copy(update={"instance": name, "pool": None})
    return task.work.model_copy(update={"engine": engine})


def _archive_access(state: State) -> dict[str, Any]:
    secret = state.submission.storage.products.secret if state.submission.storage else ""
    return {"secrets": [{"name": secret}]} if secret else {}


def _in_reach(reader: Instance, name: str, source: Source, state: State) -> Source:
    """Cold data is moved into the buffer first. So is a claim that the operator would have to look inside."""
    offered, program = state.submission.storage, reader.step.program
    if offered is None:
        return source
    if source.url and program.inputs[name].product and offered.products.cold_claim and "://" not in source.url:
        far = Source(instance="", stage="", output="", folder=StoredId.of_product(source.url).path)
    elif (kind := state.storage_of(source.stage, source.output)) and not reader.step.delivers:
        copied = any(output.copy_of == name for output in program.outputs.values())
        if kind.tier == "hot" and not (copied or program.has_globs or source.select is not None):
            return source
        far = Source(instance=source.instance, stage=source.stage, output=source.output)
    else:
        return source
    transfer = FETCHING + digest(far.model_dump(), 10)
    return source.model_copy(
        update={"instance": transfer, "stage": transfer, "output": "data", "url": None, "moves": far}
    )


def _engine(state: State, stage: str, instance: str, fields: dict[str, Any]) -> EngineConfig:
    return EngineConfig(name="", block=state.submission.name, stage=stage, instance=instance, attempt=0, **fields)


def _source(feed: Feed, links: LinksCheck, view: ExpressionContext) -> Source | None:
    if feed.link and not applies(feed.link, view):
        return _source(feed.initial, links, view) if feed.initial else None
    if feed.link:
        seen = links.held.get(feed.link)
        if seen and seen.fault:
            raise seen.fault
        if seen is None or seen.instance is None:
            return None
        stage, output = feed.link.target.stage, feed.link.output
        return Source(
            instance=seen.instance.id, stage=stage, output=output, select=seen.subfolder, optional=feed.optional
        )
    if not (url := _url(feed, view)):
        return None
    transfer = FETCHING + digest(url, 10)
    select = feed.select.evaluate(view) if feed.select else None
    return Source(instance=transfer, stage=transfer, output="data", select=select, optional=feed.optional, url=url)


def _url(feed: Feed, view: ExpressionContext) -> str | None:
    if feed.url:
        if not (url := feed.url.evaluate(view)) and not feed.optional:
            raise ExpressionError("url", "it is empty; give a path or URL, or make the input optional")
        return url
    block, _, name = (feed.product or "").partition("/")
    products = view.state.dependencies[block]
    if name not in products and not feed.optional:
        raise ExpressionError(f"from: {feed.product}", f"{block} delivered no {name!r}{suggest(name, products)}")
    return products.get(name)


def product_id(state: State, product: str) -> ProductId:
    return ProductId(state.submission.products, product)


def _delivery(state: State, product: str, source: Source) -> dict[str, Any]:
    entry = describe(state, product, product_id(state, product).location, source)
    return {"destination": product_id(state, product).path, "entry": entry.model_dump(mode="json")}


def realtime_terms(state: State, queue: Queue) -> dict[str, Any]:
    """The fields of a link that let real-time stages go on, and lose messages."""
    if not state.realtime:
        return {}
    return {
        "realtime": True,
        "retention": RETENTION if queue.retention is None else units.whole(queue.retention),
        "max_lag": units.seconds(queue.max_lag or _MAX_LAG) if queue.overflow == "drop" else None,
    }


def global_links(state: State, program: Program) -> dict[str, QueueLink]:
    """They are part of a task's work, since they join it to no other."""
    links = {}
    for name in (*program.publishes, *program.subscribes):
        if (queue := state.plan.spec.queues[name]).global_:
            own = {
                "publishes": name in program.publishes,
                "subscribes": name in program.subscribes,
                "since": None if queue.from_start else state.root.begun_at,
                "bookmarks": f"{state.names.queue_topics}{state.names.run}-{name}",
            }
            links[name] = QueueLink.to_global(name).model_copy(update=own | realtime_terms(state, queue))
    return links
