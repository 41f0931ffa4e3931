"""Turns a file of blocks, or the spec of a block's last run, into requests to run."""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from skerry_client.backend import Request, Submitted
from skerry_client.local_paths import typed_paths
from skerry_model import limits
from skerry_model.compiler.manifest import Manifest, read_manifests
from skerry_model.compiler.parameters import with_parameters
from skerry_model.problems import Invalid, Problem, suggest
from skerry_model.spec.models import without_controls

Parameters = Mapping[str, object]


def read_file(file: Path, parameters: Parameters | None = None) -> list[Manifest]:
    try:
        with file.open("rb") as opened:
            content = opened.read(limits.MANIFEST_BYTES + 1)
    except OSError as error:
        raise Invalid([Problem((), f"cannot read it: {error.strerror}", str(file))]) from None
    return read_manifests(content, str(file), parameters)


def all_in_file(file: Path, parameters: Parameters) -> list[Request]:
    return [_beside(file, manifest, parameters) for manifest in read_file(file, parameters)]


def one_in_file(block: str, file: Path, parameters: Parameters) -> Request:
    manifests = {each.name: each for each in read_file(file, parameters)}
    if block not in manifests:
        raise Invalid([Problem((), f"there is no block {block!r} in it{suggest(block, manifests)}", str(file))])
    return _beside(file, manifests[block], parameters)


def as_before(block: str, last: Submitted, parameters: Parameters) -> Request:
    """The last run's spec and paths, with these parameters changed."""
    spec, plan = with_parameters(block, without_controls(last.spec), parameters)
    known = plan.spec.parameters
    if strays := [name for name in parameters if name not in known]:
        raise Invalid(Problem((), f"there is no parameter {n!r}{suggest(n, known)}", block) for n in strays)
    manifest = Manifest(block, {"name": block}, spec, plan)
    _check_encoding(manifest)
    # The last run's paths may point anywhere, so they have no common base folder.
    typed = typed_paths(manifest, parameters, None if last.paths else last.folder)
    return Request(manifest, last.folder, typed, earlier=last.paths)


def as_rerun(request: Request, last_run: int, *, failed: bool, from_stage: str | None) -> Request:
    manifest = request.manifest
    if from_stage is not None and from_stage not in manifest.plan.stages:
        fault = f"there is no stage {from_stage!r}{suggest(from_stage, manifest.plan.stages)}"
        raise Invalid([Problem((), fault, "--from")])
    spec = without_controls(manifest.spec)
    if last_run:  # else it never began, and this is its first run
        spec["rerun"] = {"run": last_run + 1, "failed": failed} | ({"from": from_stage} if from_stage else {})
    return replace(request, manifest=replace(manifest, spec=spec))


def _check_encoding(manifest: Manifest) -> None:
    """The `skerry` command chooses UTF-8 for itself, but a client is part of somebody else's process."""
    encoding = sys.getfilesystemencoding()
    if encoding != "utf-8" and not json.dumps(manifest.spec, ensure_ascii=False).isascii():
        fault = f"its text would reach programs and names of files as {encoding}; start Python with PYTHONUTF8=1"
        raise Invalid([Problem((), fault, manifest.name)])


def _beside(file: Path, manifest: Manifest, parameters: Parameters) -> Request:
    _check_encoding(manifest)
    folder = file.parent.resolve()
    return Request(manifest, folder, typed_paths(manifest, parameters, folder))
