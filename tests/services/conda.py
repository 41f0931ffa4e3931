"""Installs programs from conda-forge, with no root and no conda.

python -m tests.services.conda [--x86] PREFIX SPEC...
"""

import argparse
import asyncio
from collections.abc import Sequence
from pathlib import Path

from rattler import BuildString, GenericVirtualPackage, PackageName, Subdir, Version, VirtualPackage, install, solve

# What Debian 12 offers a program that is emulated.
X86_SYSTEM = {"__unix": "0", "__linux": "6.1", "__glibc": "2.36"}


async def fetch(prefix: Path, specs: Sequence[str], x86: bool = False) -> None:
    """Install for this machine, or for x86_64 Linux whatever this machine is."""
    platform = Subdir("linux-64") if x86 else Subdir.current()
    system = [_offered(*item) for item in X86_SYSTEM.items()] if x86 else VirtualPackage.detect()
    records = await solve(["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=system)
    await install(records, prefix, platform=platform, show_progress=False)


def _offered(name: str, version: str) -> GenericVirtualPackage:
    return GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--x86", action="store_true")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    asyncio.run(fetch(**vars(parser.parse_args())))
