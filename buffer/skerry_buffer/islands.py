"""A Data Island's life: created before its engine starts, and sealed once that has ended."""

import json
import os
import re
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from skerry_buffer.buffer import Buffer, BufferFault
from skerry_buffer.claims import claims_under, mark
from skerry_buffer.durability import flush
from skerry_buffer.files import (
    forbid_writing,
    hold_few,
    holds_files,
    is_folder,
    linked_copy,
    private_copy,
    read_regular,
    walk,
    write_durably,
)
from skerry_buffer.globs import expand
from skerry_buffer.layout import RunId
from skerry_buffer.outputs import check_links, copy_shared_files, list_output, make_links_relative
from skerry_buffer.seals import Seal, SealedOutput, describe
from skerry_model.engine import (
    LOST_SUFFIX,
    OUTCOME_FILE,
    POD_ISLAND,
    PRIVATE_FOLDER,
    RESULT_FILE,
    RESULT_LIMIT,
    IslandConfig,
    Outcome,
)
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT, Product

_OUTCOME_LIMIT = 1024 * 1024
_RESULT_DEPTH = 50
_MOST_MOUNTS = 200
_NEARLY_FULL = 1024 * 1024
_PROBE = 64 * 1024
_OWN_NAMES = ("in", "out", "scratch", RESULT_FILE)
_STRAYS_SHOWN = 5
OWNER = "~owner"
"""Ends the name of the file that says by which work a kept folder was written."""


@dataclass(frozen=True)
class Mount:
    """A folder of the buffer, and its name in the island."""

    name: str
    source: str
    writable: bool = False
    claim: str | None = None
    """Set if the data is in a claim of its own, and the folder only marks it."""
    irreplaceable: bool = False


class Prepared(NamedTuple):
    inputs: dict[str, str]
    """The folder behind each input that is present."""
    mounts: list[Mount]
    matches: dict[str, list[str]]
    """For each glob."""


@dataclass
class SealReport:
    sizes: dict[str, int] = field(default_factory=dict)
    seal: str | None = None
    """Set if every output was sealed."""
    result: JsonValue = None
    fault: str | None = None
    stray: str | None = None
    """Why the outputs of a stage that was asked to finish are incomplete."""
    empty: list[str] = field(default_factory=list)
    """The outputs that are empty, and may not be."""
    is_full: bool = False


def link_input(buffer: Buffer, mount: Mount, view: Path) -> None:
    """Presents an input as hard links to its files. Unless a read-only mount covers them, nobody may write to those."""
    view.mkdir()
    if buffer.mounts_inputs:
        linked_copy(buffer.root / mount.source, view)
    else:  # a mode stops neither root nor chmod, and to find that out afterwards is too late for some data
        (private_copy if mount.irreplaceable else linked_copy)(buffer.root / mount.source, view)
        forbid_writing(view)


class Island:
    def __init__(self, buffer: Buffer, config: IslandConfig) -> None:
        self.buffer, self.config = buffer, config
        self.path = buffer.root / config.path

    def inputs(self) -> dict[str, str]:
        """The folder behind each input. They are checked here, since the kubelet would make an empty one."""
        found = {}
        for name, folder in self.config.inputs.items():
            if not is_folder(self.buffer.root / folder):
                raise BufferFault(
                    f"the data for its input {name!r} is gone from the buffer; rerun the block to remake it"
                )
            if (select := self.config.selects.get(name)) is None:
                found[name] = folder
            elif self._can_select(name, self.buffer.root / folder / select):
                found[name] = f"{folder}/{select}"
        return found

    def _can_select(self, name: str, path: Path) -> bool:
        if not os.path.lexists(path):
            if name in self.config.optional:
                return False
            there = sorted(each.name for each in path.parent.iterdir() if is_folder(each))
            raise BufferFault(f"its input {name!r} has no subfolder {path.name!r} to select; it has {there[:10]}")
        try:
            if not is_folder(path):
                raise BufferFault("is a file or a link, and select takes a folder")
            check_links(path, walk(path))
        except BufferFault as fault:
            raise BufferFault(f"{path.name!r} of its input {name!r} {fault}") from None
        return True

    def mounts(self, inputs: Mapping[str, str]) -> list[Mount]:
        root, config = self.buffer.root, self.config
        mounts = {
            f"in/{name}": Mount(f"in/{name}", folder, irreplaceable=name in config.irreplaceable)
            for name, folder in inputs.items()
        }
        for name in inputs.keys() & config.claimed:
            for folder, claim in sorted(claims_under(self.buffer, root / inputs[name])):
                seen_as = str(Path("in", name, folder.relative_to(root / inputs[name])))
                mounts[seen_as] = Mount(seen_as, "", claim=claim)
        if len(mounts) > _MOST_MOUNTS:
            raise BufferFault(f"its inputs lie in over {_MOST_MOUNTS} claims, too many for a pod; use the buffer")
        own = [Mount(f"out/{name}", "", writable=True, claim=claim.name) for name, claim in config.claims.items()]
        return [
            *mounts.values(),
            *own,
            *(Mount(name, folder, writable=True) for name, folder in config.writable.items()),
        ]

    def is_quick_to_create(self, *, has_globs: bool = False) -> bool:
        """Only looking inside an input takes time: for a glob, to check a subfolder's links, or to link its files."""
        config = self.config
        searched = config.inputs if has_globs or not self.buffer.mounts_inputs else config.selects
        folders = (self.buffer.root / config.inputs[name] / config.selects.get(name, "") for name in searched)
        return not (config.copies or config.kept) and hold_few(folders)

    def is_quick_to_seal(self) -> bool:
        return not self.config.kept and hold_few(self.path / "out" / name for name in self.config.outputs)

    def prepare(self, globs: Iterable[str], *, fresh: bool, views: bool, read_only: bool) -> Prepared:
        inputs = self.inputs()
        self.create(inputs, fresh=fresh, views=views, read_only=read_only)
        folders = {f"in/{name}": self.buffer.root / folder for name, folder in inputs.items()}
        folders |= {f"out/{name}": self.path / "out" / name for name in self.config.outputs}
        matches = {glob: expand(glob, folders) for glob in globs}
        return Prepared(inputs, self.mounts(inputs), matches)

    def create(self, inputs: Mapping[str, str], *, fresh: bool, views: bool = True, read_only: bool = True) -> None:
        """Makes the island's folders. One that a hook shares with an attempt keeps its outputs and scratch.

        Without `views`, in/ is left empty, for whoever runs the engine to fill. Without `read_only`, which
        Skerry's own engines do not need, an input on a laptop is just a link.
        """
        root = self.buffer.root
        if fresh or not is_folder(self.path):
            (self.path / "out").mkdir(parents=True)
            for name in self.config.outputs:
                if aside := self.config.kept.get(name):
                    self._take_kept(aside, f"{self.config.path}/out/{name}")
                (self.path / "out" / name).mkdir(exist_ok=True)
                if claim := self.config.claims.get(name):
                    mark(self.buffer, self.path / "out" / name, claim.name)
                if (original := inputs.get(self.config.copies.get(name, ""))) is not None:
                    private_copy(root / original, self.path / "out" / name)
        else:
            for name in ("in", PRIVATE_FOLDER, RESULT_FILE):
                self.buffer.discard(self.path / name)
        for name in ("in", "scratch", PRIVATE_FOLDER):
            (self.path / name).mkdir(exist_ok=True)

        for mount in self.mounts(inputs if views else {}):
            if mount.writable and not mount.claim:
                self.buffer.make_folder(mount.source)
            if self.buffer.mounted:
                (self.path / mount.name).mkdir(parents=True, exist_ok=True)
            elif mount.writable or not read_only or self.buffer.mounts_inputs:
                (self.path / mount.name).symlink_to(root / mount.source)
            else:
                link_input(self.buffer, mount, self.path / mount.name)
        if inputs and views:
            (self.path / "in").chmod(0o555)

    def _take_kept(self, aside: str, output: str) -> None:
        if (self.buffer.root / (aside + LOST_SUFFIX)).exists():
            self.buffer.discard(aside)  # at most an earlier copy of the same
            self.buffer.copy(aside + LOST_SUFFIX, aside)
            self.buffer.discard(aside + LOST_SUFFIX)
        self._rescue_if_changed(aside)
        self.buffer.move(aside, output, durably=True)

    def _rescue_if_changed(self, aside: str) -> None:
        """Other work may write over what was kept, and another item of a `forEach` must not start with it at all."""
        config, marker = self.config, self.buffer.root / f"{aside}{OWNER}"
        owner = f"{config.item} {config.work}"
        before = marker.read_text() if marker.exists() else f"{config.item} "
        if before != owner:
            if before.partition(" ")[0] != config.item:
                self.buffer.rescue(aside, self._rescued_as(Path(aside).name))
            elif holds_files(self.buffer.root / aside):
                self.buffer.copy(aside, self._rescued_as(Path(aside).name))
            write_durably(marker, owner.encode())

    def _rescued_as(self, name: str) -> str:
        return self.buffer.free_name(f"{self.config.rescued}/{self.path.name.rpartition('@')[0]}.{name}")

    def drop_empty_kept_files(self) -> None:
        """A power cut empties files that were not flushed, and the next attempt would take them for done.

        One may have been empty all along, as a mark of what is done, so the output is first rescued as it was found.
        """
        for name in self.config.kept:
            folder = self.path / "out" / name
            entries = walk(folder, skip_errors=True) if self.buffer.is_real(folder) else ()
            if empty := [path for path, found in entries if stat.S_ISREG(found.st_mode) and not found.st_size]:
                self.buffer.copy(f"{self.config.path}/out/{name}", self._rescued_as(name), linked_copy)
                for path in empty:
                    (folder / path).unlink()

    def write_private(self, name: str, content: bytes) -> None:
        if not is_folder(self.path / PRIVATE_FOLDER):
            raise NotADirectoryError(PRIVATE_FOLDER)
        with open(self.path / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(content)

    def read_file(self, name: str, limit: int) -> bytes:
        """Empty unless it is a regular file."""
        with suppress(OSError):
            return read_regular(self.path, name, limit) or b""
        return b""

    def keep_product_record(self, run: RunId, product: str, location: str) -> None:
        record = read_regular(self.path, PRODUCT_FILE, RECORD_LIMIT) or b""
        if len(record) > RECORD_LIMIT or Product.model_validate_json(record).location != location:
            raise ValueError
        write_durably(self.buffer.root / run.delivered(product), record)

    def outcome(self) -> Outcome | None:
        try:
            content = read_regular(self.path, OUTCOME_FILE, _OUTCOME_LIMIT)
            return Outcome.model_validate_json(content) if content else None
        except (OSError, ValueError):  # then the exit code alone must do
            return None

    def result(self) -> JsonValue:
        try:
            content = read_regular(self.path, RESULT_FILE, RESULT_LIMIT)
            if content is None:
                return None
            if len(content) > RESULT_LIMIT:
                raise ValueError(f"it is over the limit of {RESULT_LIMIT // 1024} KiB; write large data to an output")
            result: JsonValue = json.loads(content, object_pairs_hook=_unique_keys)
            json.dumps(result, allow_nan=False, ensure_ascii=False).encode()  # refuses NaN, and half a character
            if _depth(result) > _RESULT_DEPTH:
                raise RecursionError
            return result
        except RecursionError:
            raise BufferFault(f"its {RESULT_FILE} cannot be used: it is nested over {_RESULT_DEPTH} deep") from None
        except (OSError, ValueError) as error:
            fault = f"it must be a regular file ({error.strerror})" if isinstance(error, OSError) else error
            raise BufferFault(f"its {RESULT_FILE} cannot be used: {fault}") from None

    def is_full(self) -> bool:
        islands = self.path.parent  # its engine may have removed the island itself
        try:
            if shutil.disk_usage(islands).free > _NEARLY_FULL:
                return False
            # What is left may be in a reserve that we can use.
            with tempfile.TemporaryFile(dir=islands, buffering=0) as probe:
                return probe.write(bytes(_PROBE)) < _PROBE
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    def seal_and_check(self, *, failed: bool, finished: bool) -> SealReport:
        config, report = self.config, SealReport()
        try:
            seals, fault = self.seal()
            report.sizes = {name: seal.size for name, seal in seals.items()}
            report.sizes |= {name: claim.size for name, claim in config.claims.items()}
            report.seal = config.seal if seals.keys() == set(config.outputs) else None
            report.result, report.empty = self.result(), self.empty_outputs(seals)
            report.fault = fault or (None if failed else self.misplaced(seals))
            report.stray = (report.fault or self.misplaced(seals)) if finished else None
        except (BufferFault, OSError) as error:
            report.fault = str(error)
        report.is_full = bool(config.outputs or report.fault) and self.is_full()
        return report

    def seal(self) -> tuple[dict[str, Seal], str | None]:
        """Seals each output, and gives the first fault. An output that cannot be published is emptied."""
        out, seals, faults = self.path / "out", {}, []
        if self.config.outputs and not is_folder(out):
            faults.append("its output out is no longer a folder")
            self.buffer.discard(out)
            out.mkdir(parents=True)
        for name in self.config.outputs:
            try:
                seals[name] = self._seal(name)
            except BufferFault as fault:
                faults.append(f"its output out/{name} {fault}")
                if not (name in self.config.kept and is_folder(out / name)):
                    self.buffer.discard(out / name)
                    (out / name).mkdir()
                    seals[name] = self._seal(name)
        return seals, next(iter(faults), None)

    def _seal(self, name: str) -> Seal:
        folder = self.path / "out" / name
        if not is_folder(folder):
            raise BufferFault("is no longer a folder")
        for each in (folder.parent, folder):
            if (mode := each.stat().st_mode) & 0o700 != 0o700:
                each.chmod(mode | 0o700)
        entries = list_output(folder)
        # A `keep` output may come from an earlier attempt's island, and a pool runs an island in its worker's folder.
        islands = POD_ISLAND if self.buffer.mounted else str(self.path.parents[2])
        make_links_relative(folder, entries, re.compile(rf"{re.escape(islands)}(/.*?)??/out/{re.escape(name)}(?=/|$)"))
        check_links(folder, entries.items())
        if not self.buffer.mounted:
            copy_shared_files(folder, entries, self.path)
        if durable := name in self.config.kept:  # it cannot be made again, so its success must not outlast it
            flush(folder)
        files = describe(folder, entries.items())
        if self.config.seal is None:
            return Seal(files, self.buffer.boot)
        output = SealedOutput(self.buffer, self.config.seal, name, f"{self.config.path}/out/{name}")
        return output.seal(files, durable=durable)

    def empty_outputs(self, seals: Mapping[str, Seal]) -> list[str]:
        return [name for name, seal in seals.items() if seal.is_empty and name not in self.config.allow_empty]

    def misplaced(self, seals: Mapping[str, Seal]) -> str | None:
        """An empty output beside other files shows that the program wrote in the wrong place."""
        config, empty = self.config, self.empty_outputs(seals)
        if not empty:
            return None
        beside = [path for path in self.path.iterdir() if path.name not in _OWN_NAMES]
        beside += [path for path in (self.path / "out").iterdir() if path.name not in config.outputs]
        if config.kept.keys() & empty and is_folder(self.path / "scratch"):  # it may not have got as far as moving it
            beside += (self.path / "scratch").iterdir()
        visible = (path for path in beside if not path.name.startswith("."))
        strays = sorted(
            str(path.relative_to(self.path)) for path in visible if not is_folder(path) or holds_files(path)
        )
        if not strays:
            return None
        where = ""
        if config.kept:  # they may be the very data that cannot be had again
            where = self._rescued_as("strays")
            for stray in strays:
                (self.buffer.root / where / stray).parent.mkdir(parents=True, exist_ok=True)
                (self.path / stray).rename(self.buffer.root / where / stray)
        more = f" and {len(strays) - _STRAYS_SHOWN:,} more" if len(strays) > _STRAYS_SHOWN else ""
        return (
            f"its output out/{empty[0]} is empty, but it left {', '.join(strays[:_STRAYS_SHOWN])}{more}"
            f"{where and f', now in {where}'}; write into out/{empty[0]}/, or give the output `allowEmpty: true`"
        )


def _unique_keys(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError(f"it has the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!a} twice")
    return unique


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0
