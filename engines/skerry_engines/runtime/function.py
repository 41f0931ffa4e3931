"""Finding a stage's function and calling it. The runtime and the testing kit both go through here."""

from __future__ import annotations

import importlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

from skerry_engines.context import Context
from skerry_engines.errors import EngineError
from skerry_engines.runtime.forks import leave_if_forked
from skerry_engines.runtime.queues import Queues
from skerry_engines.runtime.result import encode_result
from skerry_model.engine import RESULT_FILE, EngineConfig
from skerry_model.problems import suggest

if TYPE_CHECKING:
    from skerry_engines.finishing import FinishSignal
    from skerry_engines.flow.journal import Address

Function = Callable[..., object]


def load_function(reference: str) -> Function:
    """The function that `module:function` names."""
    module, _, name = reference.partition(":")
    _refuse_if_hidden(module.partition(".")[0])
    try:
        found: object = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not error.name or not f"{module}.".startswith(f"{error.name}."):
            raise  # The module is there, and its traceback shows which of its imports is not.
        raise EngineError(
            f"There is no module '{error.name}'. It must be next to the manifest, or installed in the stage's image."
            + _similar_module(error.name)
        ) from None
    for part in name.split("."):
        if not hasattr(found, part):
            functions = [known for known in dir(found) if callable(getattr(found, known, None))]
            raise EngineError(
                f"Module '{module}' has no function '{name}'.{suggest(part, functions, as_sentence=True)}"
            )
        found = getattr(found, part)
    if not callable(found):
        raise EngineError(f"'{reference}' is of type {type(found).__name__}, not a function.")
    return found


def _refuse_if_hidden(module: str) -> None:
    """The user's folders are those of PYTHONPATH. Python's modules and Skerry's libraries come before them."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    specs = (PathFinder.find_spec(module, [str(Path(each).absolute())]) for each in folders if each)
    own = [Path(spec.origin).resolve() for spec in specs if spec and spec.origin]
    if own and Path(getattr(importlib.import_module(module), "__file__", None) or "").resolve() not in own:
        whose = "Python's standard library" if module in sys.stdlib_module_names else "a library that Skerry uses"
        raise EngineError(f"Your module '{module}' cannot be imported, since {whose} has that name. Rename it.")


def _similar_module(missing: str) -> str:
    package, _, name = missing.rpartition(".")
    folders = getattr(sys.modules[package], "__path__", []) if package else None
    return suggest(name, (module.name for module in pkgutil.iter_modules(folders)), as_sentence=True)


def run_function(
    function: Function,
    ctx: Context,
    engine: EngineConfig,
    queues: Queues,
    island: Path,
    *,
    finishing: FinishSignal,
    journal: Address | None = None,
    rank: int = 0,
    wait: Callable[[], None] = lambda: None,
) -> None:
    """Call the function and store its result. Its queues end last, so that no reader takes a failure for an end.

    `wait` is for what the function has left running.
    """
    _check_arguments(function, engine.arguments)
    inherited = [name for name, folder in ctx.outputs.items() if journal and any(folder.iterdir())]
    pid = os.getpid()
    value = _call(function, ctx, engine.arguments)
    leave_if_forked(pid)
    # No flow can come from a library that has not been imported, and other stages need not pay for loading it.
    if engine.kind == "stream" or "skerry.flow" in sys.modules:
        from skerry_engines.flow.stage import run_returned

        value = run_returned(value, ctx, engine, finishing, journal, inherited)
        leave_if_forked(pid)
    wait()
    if value is not None and rank == 0:
        (island / RESULT_FILE).write_bytes(encode_result(value))
    queues.finish()


def _call(function: Function, ctx: Context, arguments: Mapping[str, object]) -> object:
    try:
        value = function(ctx, **arguments)
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
    except SystemExit as request:
        if request.code in (None, 0):
            return None
        raise
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        raise EngineError(
            "The function gave a generator, whose work would never run. Use `return` in place of `yield`."
        )
    return value


def _check_arguments(function: Function, arguments: Mapping[str, object]) -> None:
    signature = inspect.signature(function)
    name = getattr(function, "__name__", "The function")
    parameters = list(signature.parameters.values())
    if not parameters or parameters[0].kind in (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD):
        raise EngineError(f"{name} must take the Context as its first argument.")
    if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
        known = [parameter.name for parameter in parameters[1:] if parameter.kind is not parameter.VAR_POSITIONAL]
        for given in arguments:
            if given not in known:
                raise EngineError(
                    f"`with` gives '{given}', but after the Context {name} takes {', '.join(known) or 'nothing'}."
                    + suggest(given, known, as_sentence=True)
                )
    try:
        signature.bind(None, **arguments)
    except TypeError as error:
        raise EngineError(f"`with` does not fit {name}: {error}.") from None
