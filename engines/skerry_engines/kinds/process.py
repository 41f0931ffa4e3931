"""One program, with nothing around it."""

from skerry_engines.kinds.member import MAIN, Member, program
from skerry_model.engine import EngineConfig


def members(engine: EngineConfig, *, python: str, local: bool) -> list[Member]:
    return [Member(MAIN, program(engine, python), {})]


def member_count(engine: EngineConfig) -> int:
    return 1


def private_files() -> dict[str, bytes]:
    return {}
