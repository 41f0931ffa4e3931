"""Frees an output once no stage, started or not, can need it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from skerry_model import events
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.plan import Feed, Link, Step, common_group
from skerry_model.compiler.programs import feeds_of
from skerry_model.events import Source
from skerry_operator.core.state import REMAKING, STAGING, Node, State

_ANY_URL = object()


@dataclass(frozen=True)
class _Hold:
    """An output is kept, at each node of some group, until these steps of that group have ended well."""

    task: Step
    output: str
    keeper: Step
    """The one that holds the task."""
    holders: frozenset[Step]


def can_run_again(state: State, task: Step) -> bool:
    """Whether its outputs can be made again. With one `keep` output none can, since that would be taken anew too."""
    live = state.realtime and (task.circle or task.program.ports)
    reads_global = any(state.plan.spec.queues[name].global_ for name in task.program.subscribes)
    return not (live or reads_global or any(output.keep for output in task.program.outputs.values()))


class Freeing:
    """Is told what begins and ends, and says what can then go."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._holds: defaultdict[Step, list[_Hold]] = defaultdict(list)
        self._carried: set[tuple[Step, str, str]] = set()
        """The outputs that a loop reads from the iteration before."""
        self._wanted: defaultdict[object, set[Step]] = defaultdict(set)
        """For what is staged: the steps of the block that may yet ask for it."""
        self._readers: defaultdict[str, set[Node]] = defaultdict(set)
        self._errands: dict[Node, set[tuple[str, str]]] = {}
        """The outputs that each live errand reads. No hold accounts for them."""
        self._put_off: dict[Node, None] = {}
        self._unread: dict[Node, None] = {}
        self._changed: dict[Node, None] = {}

        root = state.plan.root
        readers: defaultdict[tuple[str, str], list[tuple[Step, Link]]] = defaultdict(list)
        for task in root.walk():
            for feed in feeds_of(task.program):
                if feed.link:
                    readers[feed.link.target.stage, feed.link.output].append((task, feed.link))
                if (key := _shared_key(feed)) is not None:
                    self._wanted[key].add(task.anchor_in(root))
        for task, output in root.outputs():
            self._plan_hold(task, output, readers[task.stage, output])

    def _plan_hold(self, task: Step, output: str, readers: list[tuple[Step, Link]]) -> None:
        homes = [common_group(task, reader, link.previous_of or link.target) for reader, link in readers]
        home = min([*homes, common_group(task.outermost)], key=lambda group: len(group.lineage))
        holders = frozenset(step.anchor_in(home) for step in [task, *(reader for reader, _ in readers)])
        safe = task.program.outputs[output].product or can_run_again(self._state, task)
        for holder in holders if safe else ():
            self._holds[holder].append(_Hold(task, output, task.anchor_in(home), holders))
        self._carried |= {(link.previous_of, task.stage, output) for _, link in readers if link.previous_of}

    def note(self, node: Node) -> None:
        """The node has fired, gone round or ended."""
        self._changed[node] = None
        if node.step.kind == "loop":  # now, since a rerun can go round many times before `due` is asked
            self._changed |= dict.fromkeys(node.children[-3:-1])
        for source in node.work.inputs.values() if node.work else ():
            if source.is_staged and not node.ended:
                self._readers[source.node].add(node)
            elif source.is_staged:
                self._readers[source.node].discard(node)
            if node.ended and source.is_staged and source.node in self._state.nodes:
                self._reconsider(self._state.nodes[source.node])
        if node.parent is None and node.work and node.work.inputs and not node.ended:
            self._errands[node] = {(source.stage, source.output) for source in node.work.inputs.values()}
        elif self._errands.pop(node, None):
            self._changed, self._put_off = self._changed | self._put_off, {}
        if node.ended and node.id.startswith(REMAKING):
            self._reconsider(self._state.nodes[node.id.removeprefix(REMAKING)])

    def _reconsider(self, node: Node) -> None:
        self._changed |= dict.fromkeys([node, *node.ancestors()])

    def due(self) -> Iterator[events.Freed]:
        """Each must be applied before the next is asked for."""
        changed, self._changed = self._changed, {}
        for node in changed:  # first, since freeing an ended loop discards only its last iteration, and marks them all
            yield from self._if_old_iteration(node)
        for node in changed:
            if node.step is STAGING:
                self._unread[node] = None
            elif node.parent:
                for hold in self._holds.get(node.step, ()) if node.ended else ():
                    yield from self._if_unneeded(hold, node.place)
        if any(node.parent is None or node.step.depth == 0 for node in changed):
            yield from self._staged()

    def _if_unneeded(self, hold: _Hold, place: tuple[int, ...]) -> Iterator[events.Freed]:
        """What failed or was dropped may be run again, so all that it read or was gathered with stays."""
        holders = [node for step in hold.holders if (node := self._state.at(step, place))]
        if all(node.ended for node in holders):
            inside = (each for node in holders for each in node.walk())
            if all(each.phase in ("Succeeded", "Skipped") for each in inside):
                yield from self._free(
                    next(node for node in holders if node.step is hold.keeper), hold.task, hold.output
                )

    def _if_old_iteration(self, node: Node) -> Iterator[events.Freed]:
        loop = node.parent
        if loop is None or loop.step.kind != "loop" or node is loop.children[-1]:
            return
        is_previous = node is loop.children[-2] and loop.phase != "Succeeded"
        for task, output in loop.step.outputs():
            carried = is_previous and (loop.step, task.stage, output) in self._carried
            if not carried and can_run_again(self._state, task):
                yield from self._free(node, task, output)

    def _free(self, node: Node, task: Step, output: str) -> Iterator[events.Freed]:
        if any((task.stage, output) in read for read in self._errands.values()):
            self._put_off[node] = None
            return
        if any(each.step is task and each.phase == "Succeeded" and output not in each.freed for each in node.walk()):
            yield events.Freed(node=node.id, stage=task.stage, output=output)

    def _staged(self) -> Iterator[events.Freed]:
        for errand in list(self._unread):
            if errand.phase == "Succeeded" and not errand.freed and not self._readers[errand.id]:
                assert errand.work
                source = errand.work.inputs.get("source")
                keys = [_key_of(source)] if source else [errand.work.engine.arguments["url"], _ANY_URL]
                askers = (self._state.at(step, ()) for key in keys for step in self._wanted.get(key, ()))
                if not all(node.ended for node in askers if node):
                    continue
                yield events.Freed(node=errand.id, stage=errand.id, output="data")
            del self._unread[errand]


def _shared_key(feed: Feed) -> object:
    """What all the instances that have this input may share. None if each has its own, staged anew if need be."""
    if feed.link:
        return None if feed.link.select else (feed.link.target.stage, feed.link.output)
    if feed.url and feed.url.steps:
        return None
    return feed.url.evaluate(NOTHING_AROUND) if feed.url and not feed.url.links else _ANY_URL


def _key_of(source: Source) -> object:
    return _ANY_URL if source.folder else (source.stage, source.output)
