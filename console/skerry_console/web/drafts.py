"""Checks the text in the editor."""

from skerry_client import Invalid
from skerry_client.graph import Graph, graph_of
from skerry_model.compiler.manifest import read_manifests
from skerry_model.record import Record

NAME = "draft"


class Fault(Record):
    line: int
    message: str


class Draft(Record):
    problems: list[Fault] = []
    blocks: list[str] = []
    graph: Graph | None = None


def check(text: bytes) -> Draft:
    try:
        plans = {each.name: each.plan for each in read_manifests(text, NAME)}
    except Invalid as invalid:
        return Draft(problems=[Fault(line=each.line, message=each.message) for each in invalid.problems])
    return Draft(blocks=list(plans), graph=graph_of(plans))
