"""A Data Island's life: laid before its engine starts, and examined once that has ended."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from skerry_buffer.buffer import Buffer, BufferFault
from skerry_buffer.claims import claims_under, mark
from skerry_buffer.files import hold_few, is_folder, private_copy, read_only_view, read_regular
from skerry_model.engine import HAUNTED, OUTCOME_FILE, PRIVATE_FOLDER, RESULT_FILE, RESULT_LIMIT, IslandConfig, Outcome

_OUTCOME_LIMIT = 1024 * 1024
_RESULT_DEPTH = 50
_MOST_MOUNTS = 200
_NEARLY_FULL = 1024 * 1024
_PROBE = 64 * 1024


@dataclass(frozen=True)
class Mount:
    """A folder of the buffer, and its name in the island."""

    name: str
    source: str
    writable: bool = False
    claim: str | None = None
    """Set where the data lies in a claim of its own, for which the folder stands."""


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
        if fault := _stray_link(path, path) if is_folder(path) else "is a file or a link, and select takes a folder":
            raise BufferFault(f"{path.name!r} of its input {name!r} {fault}")
        return True

    def mounts(self, inputs: Mapping[str, str]) -> list[Mount]:
        root, config = self.buffer.root, self.config
        mounts = {f"in/{name}": Mount(f"in/{name}", folder) for name, folder in inputs.items()}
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

    def is_quickly_laid(self) -> bool:
        config = self.config
        return not (config.copies or config.kept) and hold_few(
            self.buffer.root / each for each in config.inputs.values()
        )

    def is_quickly_examined(self) -> bool:
        return hold_few(self.path / "out" / name for name in self.config.outputs)

    def lay(self, inputs: Mapping[str, str], *, fresh: bool, views: bool = True) -> None:
        """Makes the island's folders. One that a hook shares with an attempt keeps its outputs and scratch.

        Without `views`, in/ is left empty, for whoever runs the engine to fill.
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
            elif mount.writable:
                (self.path / mount.name).symlink_to(root / mount.source)
            else:
                read_only_view(root / mount.source, self.path / mount.name)
        if inputs and views:
            (self.path / "in").chmod(0o555)

    def _take_kept(self, aside: str, output: str) -> None:
        if (self.buffer.root / (aside + HAUNTED)).exists():
            self.buffer.discard(aside)  # at most an earlier copy of the same
            self.buffer.copy(aside + HAUNTED, aside)
            self.buffer.discard(aside + HAUNTED)
        self.buffer.move(aside, output)

    def write_private(self, name: str, content: bytes) -> None:
        if not is_folder(self.path / PRIVATE_FOLDER):
            raise NotADirectoryError(PRIVATE_FOLDER)
        with open(self.path / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(content)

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
            result: JsonValue = json.loads(content)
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

    def sizes(self) -> dict[str, int]:
        """The bytes in each output. One in a claim of its own counts as full."""
        sizes = {name: claim.size for name, claim in self.config.claims.items()}
        for name in set(self.config.outputs) - sizes.keys():
            files = (Path(folder, file) for folder, _, inside in os.walk(self.path / "out" / name) for file in inside)
            sizes[name] = sum(file.lstat().st_size for file in files)
        return sizes

    def seal(self) -> None:
        """Makes sure that each output is a folder that means the same once it is renamed. If not, it is emptied."""
        faults = []
        for folder in [self.path / "out", *(self.path / "out" / name for name in self.config.outputs)]:
            fault = None if is_folder(folder) else "is no longer a folder"
            if fault is None:
                folder.chmod(folder.stat().st_mode | 0o700)
                fault = _stray_link(folder, folder) if folder.parent != self.path else None
            if fault:
                faults.append(f"{folder.relative_to(self.path)} {fault}")
            if fault and not (folder.name in self.config.kept and is_folder(folder)):
                self.buffer.discard(folder)
                folder.mkdir()
        if faults and self.config.outputs:
            raise BufferFault(f"its output {faults[0]}")


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _stray_link(top: Path, folder: Path) -> str | None:
    """A link that would lead elsewhere once the top folder is renamed or mounted."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                target = Path(os.path.normpath(Path(entry).readlink()))
                climbs_out = target.is_absolute() or target.parts.count("..") > len(folder.parts) - len(top.parts)
                if climbs_out or not Path(os.path.realpath(entry)).is_relative_to(os.path.realpath(top)):
                    return f"holds the link {entry.name} to {target}, which would not go with it; copy the data"
            elif entry.is_dir() and (fault := _stray_link(top, Path(entry))):
                return fault
    return None
