"""What an engine is made of, and what every kind builds its members from."""

from dataclasses import dataclass
from pathlib import Path

from skerry_engines.supervisor.notes import MAIN
from skerry_model.engine import PRIVATE_FOLDER, EngineConfig

__all__ = ["MAIN", "RUN_MODULE", "Member", "interpreter", "program", "scripts", "shell"]

RUN_MODULE = (
    "import os, sys; "
    "sys.path.sort(key=lambda path: path != os.path.dirname(os.__file__) and not path.endswith('/lib-dynload')); "
    "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)
"""As `-m`, but with the standard library before PYTHONPATH, where a file may be named like one of its modules."""


@dataclass(frozen=True)
class Member:
    """One pod on a cluster, one program and its processes on a laptop."""

    name: str
    command: list[str]
    env: dict[str, str]
    replaceable: bool = False
    """Its loss is mended by starting it again alone."""
    runs_users_code: bool = True


def interpreter(python: str) -> list[str]:
    """Runs a module. -P keeps the island off the module path, and -u gets each line into the log as it is printed."""
    return [python, "-P", "-u", "-c", RUN_MODULE]


def program(engine: EngineConfig, python: str) -> list[str]:
    """The stage's own argument list: its command, or the runtime that calls its function."""
    if engine.command is None:
        return [*interpreter(python), "skerry_engines"]
    arguments = [argument for argument in engine.command if isinstance(argument, str)]
    if arguments != engine.command:
        raise ValueError(f"the command of {engine.name} still holds a glob")
    return arguments


def scripts(*names: str) -> dict[str, bytes]:
    """Start-up scripts. They travel in the island, so that an image needs nothing of Skerry."""
    return {name: (Path(__file__).parent / "scripts" / name).read_bytes() for name in ("common.sh", *names)}


def shell(script: str, *arguments: str) -> list[str]:
    """The command that runs one of those scripts."""
    return ["sh", f"{PRIVATE_FOLDER}/{script}", *arguments]
