"""Lists a local file or folder that is to be staged or uploaded, and notices if it changes while it is read."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from skerry_buffer.buffer import BufferFault
from skerry_buffer.entries import TreeEntry, as_text, by_path, check_depth, on_disk, printable, replace_outside_links
from skerry_buffer.products import enclosing_product, local_record, product_tree, with_checksums
from skerry_buffer.scanning import SourceChanged, made_relative, scan, scan_if_there

T = TypeVar("T")

_PAUSES = (0.2, 1)  # seconds before a source that changed is read again


def list_source(
    source: Path, *, skip: Path | None = None, check: Callable[[Path], None] = lambda _: None
) -> list[TreeEntry]:
    """Links that leave it are followed, once `check` has seen them. What lies in a product comes by its record."""
    record_in = functools.cache(local_record)

    def list_at(path: Path, outer: tuple[Path, ...]) -> list[TreeEntry]:
        check(path)
        real = Path(os.path.realpath(path))
        for name in (real,) if ".." in path.parts else (path.absolute(), real):
            if found := enclosing_product(str(name), record_in):
                (product, table), data, inside = found
                locate = functools.partial(on_disk, os.path.realpath(data))
                return product_tree(table, as_text(inside), locate, scan_if_there, exact=product.on_file_system)
        if any(each.is_relative_to(real) for each in outer):
            raise BufferFault(f"the link {printable(str(path))} leads to a folder that holds it")
        check_depth("/".join(each.name for each in outer))
        entries = with_checksums(scan(real, skip=str(skip)), lambda record: Path(record).read_bytes(), exact=True)
        paths = {entry.path for entry in entries}

        def follow(link: TreeEntry) -> list[TreeEntry]:
            if not Path(link.source).exists():
                raise BufferFault(f"the link {printable(link.source)} leads nowhere; mend or remove it")
            if direct := made_relative(link, real, paths):
                return [direct]
            return [] if Path(link.source).resolve() == skip else list_at(Path(link.source), (*outer, real))

        return replace_outside_links(entries, follow)

    return list_at(source, ())


def check_is_same(before: list[TreeEntry], after: list[TreeEntry]) -> None:
    if before != after:
        old, new = by_path(before), by_path(after)
        changed = [path for path in old | new if old.get(path) != new.get(path)]
        raise SourceChanged(max(changed, key=len))  # a folder changes with what it holds


@contextmanager
def unchanged(tree: list[TreeEntry], list_again: Callable[[], list[TreeEntry]]) -> Iterator[None]:
    """Raises SourceChanged if the source is another after the block, which also explains an error in the block."""
    try:
        yield
    except Exception:
        after = tree
        with suppress(Exception):
            after = list_again()
        check_is_same(tree, after)
        raise
    check_is_same(tree, list_again())


def until_unchanged(read: Callable[[], T]) -> T:
    for pause in _PAUSES:
        with suppress(SourceChanged):
            return read()
        time.sleep(pause)
    return read()
