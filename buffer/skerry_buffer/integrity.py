"""Checks a run's outputs against their seals, and makes them durable."""

import json
import logging
import stat
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skerry_buffer.buffer import Buffer, BufferFault
from skerry_buffer.durability import flush_file_system
from skerry_buffer.entries import as_text
from skerry_buffer.imports import Importer
from skerry_buffer.layout import OutputId
from skerry_buffer.seals import SealedOutput

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    """A sealed output, and the folder in which it now is."""

    instance: str
    seal: str
    output: str
    folder: str

    @property
    def title(self) -> str:
        return "a staged input" if "~" in self.instance else f"the output {self.output!r} of {self.instance}"


def sealed(buffer: Buffer, output: Published) -> SealedOutput:
    return SealedOutput(buffer, output.seal, output.output, output.folder)


def first_damage(buffer: Buffer, outputs: Iterable[Published]) -> str | None:
    for output in outputs:
        if fault := sealed(buffer, output).fault():
            return f"{output.title} is damaged: {fault}; rerun the block to make it again"
    return None


def changed_input(buffer: Buffer, folders: Mapping[str, str], inputs: Mapping[str, list[Published]]) -> str | None:
    """`folders` gives what stands behind each input: one output, a gather of several, or a subfolder of one."""
    for name, folder in folders.items():
        for output in inputs[name]:
            within = folder.removeprefix(f"{output.folder}/") if folder.startswith(f"{output.folder}/") else ""
            if fault := sealed(buffer, output).fault(within=within, in_use=True):
                return f"its input {name!r} is not as it was made: {fault}"
    return None


def sealed_files(buffer: Buffer, folder: str, outputs: Iterable[Published]) -> bytes:
    """The mode and checksum of each file in the folder, which these outputs make up, as `SEALED_FILE` has them."""
    listing = {}
    for output in outputs:
        seal, prefix = sealed(buffer, output).load(), Path(output.folder).relative_to(folder)
        for path, file in seal.files.items() if seal else ():
            if stat.S_ISREG(file.mode):
                listing[as_text(f"{prefix}/{path}".removeprefix("./"))] = [stat.S_IMODE(file.mode), file.content]
    return json.dumps(listing).encode()


def make_durable(buffer: Buffer, outputs: Iterable[Published], stopped: threading.Event) -> list[Published]:
    missed = []
    try:
        flush_file_system(buffer.root)
        for output in outputs:
            try:
                sealed(buffer, output).hash_flushed(stopped.is_set)
            except FileNotFoundError:
                missed.append(output)
    except OSError as error:
        _log.warning("outputs could not be made durable, and would be made again after a restart: %s", error)
    return missed


def restore_from_product(buffer: Buffer, location: str, target: OutputId, parts: Iterable[Published]) -> None:
    product, draft = buffer.root / location, f"{target.run.folder}/islands/product"
    with suppress(OSError, ValueError, BufferFault):  # then it is made again after all
        if product.stat().st_dev == buffer.root.stat().st_dev and not (buffer.root / target.path).exists():
            buffer.discard(draft)
            buffer.make_folder(draft)
            try:
                Importer(buffer).copy_in(product, buffer.root / draft)
                buffer.move(draft, target.path)
            finally:
                buffer.discard(draft)
            for part in parts:
                sealed(buffer, part).seal()
