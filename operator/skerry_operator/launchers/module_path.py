"""Puts the manifest's folder on PYTHONPATH, without letting its files replace the modules that Skerry needs.

For each file that would, a stub in a folder before it loads the real module. Unlike a change to `sys.path`, that also
holds in every Python that a program starts: `skerry queue put`, `dask`, or a child of `multiprocessing`.
"""

import os
import re
import sys
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path

# It can import nothing but what is built in, since any other name may be a stub too.
_STUB = """\
import sys, _frozen_importlib as importlib, _frozen_importlib_external as external

stubs, _, file = __file__.rpartition("/")
name, after = file.partition(".")[0], sys.path[sys.path.index(stubs) + 1 :]
own = external.PathFinder.find_spec(name, after[:1])
if __name__ == "__main__":  # `python -m` asks for the user's file
    __file__ = own.origin
    exec(own.loader.get_code(name))
else:
    others = [each for each in after if each not in (stubs, after[0], {project!r})]
    spec = external.PathFinder.find_spec(name, others) or own
    sys.modules[name] = module = importlib.module_from_spec(spec)
    spec.loader.exec_module(module)
"""


def python_path(project: str, run: Path, island: Path) -> list[str]:
    """The entries for a program in this island. What they need is made in the run's folder."""
    entries = [Path(project)]
    if os.pathsep in project:
        # The link lasts as long as the block, since a rerun looks for the sources where they were loaded from.
        entries = [run / "project"]
        with suppress(FileExistsError):
            entries[0].symlink_to(project)
    with suppress(FileNotFoundError):  # then a function's error says that its module is missing
        if names := _reserved_names(project, Path(project).stat().st_mtime_ns):
            entries.insert(0, _stubs(names, project, run / "module-stubs"))
    # The buffer too may lie in a folder whose name PYTHONPATH cannot hold.
    return [os.path.relpath(each, island) if os.pathsep in str(each) else str(each) for each in entries]


def _stubs(names: list[str], project: str, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    text = _STUB.format(project=project).encode()
    for stub in (folder / f"{name}.py" for name in names):
        if not stub.exists() or stub.read_bytes() != text:  # a power cut may have emptied it
            stub.write_bytes(text)
    return folder


@lru_cache(maxsize=16)
def _reserved_names(project: str, _changed: int) -> list[str]:
    """Of the folder's modules, those named like a standard one, or one of Skerry's or of a library that it uses."""
    installed = [each for each in sys.path if os.path.realpath(each) != os.path.realpath(project)]
    found = []
    for name in {entry.name.partition(".")[0] for entry in Path(project).iterdir()}:
        is_standard = name in sys.stdlib_module_names
        if name.isidentifier() and (is_standard or PathFinder.find_spec(name, installed)):
            is_module = any(Path(project, name + end).exists() for end in (".py", ".pyc", "/__init__.py"))
            if is_module and (is_standard or name.partition("_")[0] == "skerry" or name in _libraries()):
                found.append(name)
    return found


@cache
def _libraries() -> set[str]:
    """The modules of all that Skerry requires or can use, at any depth. It is slow, and seldom needed."""
    from importlib import metadata

    def normal(requirement: str) -> str:
        return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()

    used = ["skerry"]
    for name in used:
        with suppress(metadata.PackageNotFoundError):
            used += {normal(each) for each in metadata.requires(name) or ()}.difference(used)
    return {module for module, owners in metadata.packages_distributions().items() if {*map(normal, owners)} & {*used}}
