"""Checks a run's outputs against their seals."""

import json
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from skerry_buffer import Buffer
from skerry_buffer.entries import as_text
from skerry_buffer.seals import SealedOutput
from skerry_operator.core.outputs import Published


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
