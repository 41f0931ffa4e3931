"""One program, with nothing around it."""

from skerry_engines.kinds.member import MAIN, Member, interpreter, program
from skerry_model.engine import EngineConfig


def members(engine: EngineConfig, *, python: str, local: bool) -> list[Member]:
    return [Member(MAIN, program(engine, python), {})]


def pool_worker(engine: EngineConfig, python: str, grace: int) -> Member:
    """What runs the engine's function for one item after another. A stopped item has `grace` seconds."""
    return Member(MAIN, [*interpreter(python), "skerry_engines.pool", str(engine.python), str(grace)], {})


def member_count(engine: EngineConfig) -> int:
    return 1


def private_files() -> dict[str, bytes]:
    return {}
