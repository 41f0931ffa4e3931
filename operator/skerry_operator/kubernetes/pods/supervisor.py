"""Puts the supervisor on the buffer's volume, so that a pod can run it in an image that holds nothing at all.

It is the operator's own Python, with its dynamic loader, its libraries, and the few modules that the supervisor uses.
"""

import hashlib
import os
import py_compile
import re
import subprocess
import sys
import sysconfig
import uuid
from pathlib import Path

from skerry_buffer import Buffer
from skerry_buffer.files import sync
from skerry_engines import supervisor

MOUNT = "/.skerry-supervisor"

_PYTHON = os.path.realpath(sys.executable)
_OPTIONS = ["-I", "-S", "-X", "utf8"]
_SOURCE = Path(supervisor.__file__).parent
_LIST_MODULES = """
import sys
sys.path += sys.argv[1:]
from skerry_engines.supervisor import cleanup, pod, rank
print(*{getattr(module, "__file__", None) or "" for module in sys.modules.values()}, sep="\\n")
"""


IN_OWN_IMAGE = [_PYTHON, *_OPTIONS, str(_SOURCE / "__main__.py")]
_LOADER = [f"{MOUNT}/ld.so", "--library-path", f"{MOUNT}/lib"]
IN_ANY_IMAGE = [*_LOADER, f"{MOUNT}/bin/python", *_OPTIONS, f"{MOUNT}/skerry_engines/supervisor/__main__.py"]


def install(buffer: Buffer) -> str:
    """Gives the folder to mount. Each version has its own, since running pods may be using an earlier one."""
    files = _files()
    digest = hashlib.sha256()
    for name, source in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(source.read_bytes()).digest())
    folder = f"supervisor/{digest.hexdigest()[:16]}"
    if not (buffer.real_path(folder) / "ld.so").exists():
        draft = f"{folder}~{uuid.uuid4().hex}"
        try:
            _copy(files, buffer.real_path(draft))
            buffer.discard(folder)  # the kubelet makes an empty one for a pod that finds none
            buffer.move(draft, folder)
        finally:
            buffer.discard(draft)
    return folder


def _files() -> dict[str, Path]:
    """Each by its name in the copy, whose layout is that in which Python finds its library by itself."""
    stdlib, own = Path(sysconfig.get_path("stdlib")), _SOURCE.parents[1]
    home = f"{sys.platlibdir}/{stdlib.name}"
    listed = subprocess.check_output([_PYTHON, *_OPTIONS, "-c", _LIST_MODULES, own], text=True).splitlines()
    modules = [*map(Path, filter(None, listed)), stdlib / "os.py", _SOURCE / "__main__.py"]
    files = {"bin/python": Path(_PYTHON)}
    for module in modules:
        is_own = module.is_relative_to(_SOURCE.parent)
        files[str(module.relative_to(own) if is_own else home / module.relative_to(stdlib))] = module
    linked = subprocess.check_output(["ldd", _PYTHON, *(each for each in modules if each.suffix == ".so")], text=True)
    files |= {f"lib/{name}": Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", linked)}
    return files | {"ld.so": Path(re.findall(r"^\s+(/\S+) \(", linked, re.MULTILINE)[0])}


def _copy(files: dict[str, Path], folder: Path) -> None:
    for name, source in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
        if copy.suffix == ".py":
            py_compile.compile(str(copy), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o755)
        sync(path)
