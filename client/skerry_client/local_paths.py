"""Finds the local paths that a block's inputs name, and resolves those given as parameters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import JsonValue

from skerry_buffer.imports import local_path
from skerry_model import limits
from skerry_model.compiler.block import check_block
from skerry_model.compiler.manifest import Manifest
from skerry_model.compiler.plan import Formula, Link, Plan, Step, Variable
from skerry_model.compiler.programs import feeds_of
from skerry_model.expressions.expression import ExpressionError
from skerry_model.problems import Invalid, Problem


@dataclass(frozen=True)
class _StaticScope:
    """The scope in which an expression is evaluated before the run, at one index of each forEach that it reads."""

    items: dict[Step, tuple[int, JsonValue]]

    def variable(self, step: Step, name: Variable) -> JsonValue:
        index, item = self.items[step]
        return item if name == "item" else index

    def phase(self, link: Link) -> str:
        raise LookupError(link)

    def result(self, link: Link) -> JsonValue:
        raise LookupError(link)

    addresses = result


def _fans_read(formula: Formula[object]) -> set[Step] | None:
    """The forEach stages on which its value depends. None if the value is known only at run time."""
    fans = set(formula.steps)
    for step in formula.steps:
        if step.items is None or (outer := _fans_read(step.items)) is None:
            return None
        fans |= outer
    return None if formula.links else fans


def _places(fans: Sequence[Step], around: _StaticScope) -> Iterator[_StaticScope]:
    if not fans:
        yield around
        return
    assert fans[0].items
    for element in enumerate(fans[0].items.evaluate(around)):
        yield from _places(fans[1:], _StaticScope(around.items | {fans[0]: element}))


def static_paths(plan: Plan) -> tuple[list[str], bool]:
    """The local input paths that are known before the run, and whether that list is complete."""
    urls, whole = [], True
    for task in plan.root.walk():
        for formula in filter(None, (feed.url for feed in feeds_of(task.program))):
            if (fans := _fans_read(formula)) is None:
                whole = False
                continue
            try:
                for place in islice(
                    _places(sorted(fans, key=lambda fan: fan.depth), _StaticScope({})), limits.INSTANCES
                ):
                    urls += _url_at(formula, task, place)
            except ExpressionError:  # the run reports this error, if it reaches the stage
                whole = False
    return list(filter(None, map(local_path, urls))), whole


def _url_at(url: Formula[str], task: Step, place: _StaticScope) -> list[str]:
    for when in filter(None, (step.when for step in task.lineage)):
        if not when.links and when.steps <= place.items.keys() and not when.evaluate(place):
            return []
    return [url.evaluate(place)]


def typed_paths(manifest: Manifest, given: Iterable[str], folder: Path | None) -> dict[str, str]:
    """Resolves relative paths in the given parameters against the current folder, whether they exist or not."""
    declared = manifest.plan.spec.parameters
    values = {name: declared[name] for name in given if name in declared}
    if not (texts := [text for text in _texts(list(values.values())) if _is_relative(text)]):
        return {}
    foreseen, whole = static_paths(manifest.plan)
    heads = {path: {path, *(head for each in _heads(path) for head in (each, f"{each}/"))} for path in foreseen}
    used = set(texts) & set().union(*heads.values())
    paths = {text: str(Path.cwd() / text) for text in texts if text in used or not whole}
    if not used or folder == Path.cwd():
        return paths

    # A path written in the manifest may equal a parameter's value. Changing the value tells the two apart.
    moved = {name: _replaced(value, {text: paths[text] for text in used}) for name, value in values.items()}
    try:
        plan = check_block(manifest.name, manifest.spec | {"parameters": declared | moved})
    except Invalid:  # an expression looks the value up, so it is a name and no path
        return {text: path for text, path in paths.items() if text not in used}
    before, after = Counter(foreseen), Counter(static_paths(plan)[0])
    own = [path for path in before if after[path] and heads[path] & used]
    if both := next((path for path in own if after[path] < before[path]), None):
        fault = f"{both!r} is both given as a parameter and written in the block; give the parameter in full"
        raise Invalid([Problem((), fault, "-p")])
    return {path: path for path in own} | {text: path for text, path in paths.items() if text not in own}


def _heads(path: str) -> Iterator[str]:
    """A path's parent folders: `a` and `a/b`, for `a/b/c`."""
    return (path[:index] for index, character in enumerate(path) if character == "/")


def _is_relative(text: str) -> bool:
    return bool(text) and "://" not in text and not text.startswith(("/", "~/"))


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _replaced(value: JsonValue, texts: Mapping[str, str]) -> JsonValue:
    if isinstance(value, list):
        return [_replaced(each, texts) for each in value]
    if isinstance(value, dict):
        return {key: _replaced(each, texts) for key, each in value.items()}
    return texts.get(value, value) if isinstance(value, str) else value
