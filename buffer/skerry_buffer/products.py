"""Checks a delivered product against its record."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from skerry_buffer.buffer import BufferFault
from skerry_buffer.entries import (
    TreeEntry,
    as_tree,
    below,
    by_path,
    is_within,
    moved,
    on_disk,
    printable,
    refuse_link,
    replace_outside_links,
    resolve,
    subtree,
)
from skerry_buffer.files import read_regular
from skerry_buffer.scanning import scan_if_there
from skerry_model.product import (
    DATA_FOLDER,
    PRODUCT_FILE,
    RECORD_LIMIT,
    Product,
    ProductFile,
    ProductFolder,
    ProductLink,
)

_DELIVERED = re.compile(r"/\d{8}T\d{6}Z-[0-9a-f]{6}/[^/]+[.~][^/]+$")


class ProductDamaged(BufferFault):
    def __init__(self, fault: str) -> None:
        super().__init__(f"the product is damaged: {fault}")


class Delivered(NamedTuple):
    """A product's record, and the tree that it describes."""

    product: Product
    table: dict[str, TreeEntry]


def entries_of(
    files: Iterable[ProductFile], folders: Iterable[ProductFolder], links: Iterable[ProductLink]
) -> list[TreeEntry]:
    return [
        *(TreeEntry(each.path, "file", "", each.size, each.mode, each.mtime_ns, sha256=each.sha256) for each in files),
        *(TreeEntry(each.path, "folder", mode=each.mode, mtime_ns=each.mtime_ns) for each in folders),
        *(TreeEntry(each.path, "link", mtime_ns=each.mtime_ns, target=each.target) for each in links),
    ]


def folders_of(tree: Iterable[TreeEntry]) -> list[ProductFolder]:
    return [
        ProductFolder(path=each.path, mode=each.mode, mtime_ns=each.mtime_ns) for each in tree if each.kind == "folder"
    ]


def links_of(tree: Iterable[TreeEntry]) -> list[ProductLink]:
    return [
        ProductLink(path=each.path, target=each.target, mtime_ns=each.mtime_ns) for each in tree if each.kind == "link"
    ]


def recorded_tree(product: Product) -> list[TreeEntry]:
    """Refuses a record with a path or a link that leads outside the data."""
    folders = product.folders or [ProductFolder(path=path) for path in product.empty_folders]
    try:
        tree = replace_outside_links(as_tree(entries_of(product.files, folders, product.links)), refuse_link)
        if tree[0].kind != "folder":
            raise BufferFault("it lists a file with no name")
    except BufferFault as fault:
        raise ProductDamaged(f"its record is wrong: {fault}") from None
    return tree


def differences(recorded: Iterable[TreeEntry], found: Iterable[TreeEntry], *, exact: bool) -> Iterator[tuple[str, str]]:
    """Each path that a listing shows to be wrong, with a sentence that says how.

    Unless `exact`, folders and links may be absent, or links followed, as in a store.
    """
    wanted, there = by_path(recorded), by_path(found)
    parents = {"", *(path.rpartition("/")[0] for path in wanted)}
    followed = []
    for path, entry in wanted.items():
        if (now := there.get(path)) is None:
            if entry.kind == "file" or (exact and path not in parents):
                yield path, f"'{path}' is missing"
        elif entry.kind == "link" and now.kind != "link" and not exact:
            followed.append(path)
        elif now.kind != entry.kind:
            yield path, f"'{path or DATA_FOLDER}' is a {now.kind}, not a {entry.kind}"
        elif entry.kind == "file" and now.size not in (None, entry.size):
            yield path, f"'{path}' has {now.size:,} bytes, not {entry.size:,}"
        elif now.target != entry.target:
            yield path, f"'{path}' is a link to '{printable(now.target)}', not to '{entry.target}'"
    for path, now in there.items():
        if path not in wanted and (exact or now.kind != "folder") and not any(is_within(path, f) for f in followed):
            yield path, f"'{printable(path)}' was added"


def _check_listing(recorded: Iterable[TreeEntry], found: Iterable[TreeEntry], *, exact: bool) -> None:
    for _, fault in differences(recorded, found, exact=exact):
        raise ProductDamaged(fault)


def check_content(file: TreeEntry, sha256: str) -> None:
    if file.sha256 not in (None, sha256):
        raise ProductDamaged(f"'{printable(file.path)}' does not match the checksum with which it was delivered")


def checksum(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - Path is slow for many small files
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_delivery(folder: str) -> bool:
    """Whether it has the name of a product's folder, and so must have a record."""
    return bool(_DELIVERED.search(folder))


def parse_record(content: bytes | None, *, required: bool) -> Delivered | None:
    """Unless a record is required, any other file of that name is taken for a user's own."""
    try:
        product = Product.model_validate_json(content or b"")
    except ValueError:
        if not required:
            return None
        if content is None:
            raise BufferFault(
                f"there is no {PRODUCT_FILE} beside it, so the product is gone or was never whole"
            ) from None
        raise BufferFault(f"its {PRODUCT_FILE} is damaged, or needs a later release of Skerry") from None
    return Delivered(product, by_path(recorded_tree(product)))


def local_record(folder: str, *, required: bool = False) -> Delivered | None:
    required = required or is_delivery(folder)
    try:
        content = read_regular(Path(folder), PRODUCT_FILE, RECORD_LIMIT)
    except OSError:
        if required:
            raise
        return None
    return parse_record(content, required=required)


def enclosing_product(path: str, record_in: Callable[[str], Delivered | None]) -> tuple[Delivered, str, str] | None:
    """If the path lies in a product: its record, its data folder, and the rest of the path."""
    parts = path.split("/")
    for number, part in enumerate(parts):
        if part == DATA_FOLDER and number and (delivered := record_in("/".join(parts[:number]))):
            return delivered, "/".join(parts[: number + 1]), "/".join(filter(None, parts[number + 1 :]))
    return None


def product_tree(
    table: Mapping[str, TreeEntry],
    path: str,
    locate: Callable[[str], str],
    list_at: Callable[[str], list[TreeEntry] | None],
    *,
    exact: bool,
) -> list[TreeEntry]:
    """The tree at a path of a product, by its record. Whoever reads a file must call `check_content`.

    `locate` gives a path's source. `list_at` gives what lies at a source, or None if that cannot be asked.
    """
    if (root := resolve(table, path)) is None:
        raise BufferFault(f"the product was delivered with no '{printable(path)}'")
    if (found := list_at(locate(root))) is not None:
        inside = table.values() if table[root].kind == "folder" else [table[root]]
        _check_listing((each for each in inside if is_within(each.path, root)), moved(found, root), exact=exact)
    if table[root].kind == "file":
        return [table[root]._replace(path="", source=locate(root))]
    return subtree({path: entry._replace(source=locate(path)) for path, entry in table.items()}, root)


def with_checksums(tree: list[TreeEntry], read: Callable[[str], bytes], *, exact: bool) -> list[TreeEntry]:
    """Checks the listing of each product that lies within the tree, and gives its files their checksums."""
    table, products = by_path(tree), list[str]()
    records = [each for each in tree if each.kind == "file" and each.path.rpartition("/")[2] == PRODUCT_FILE]
    for record in sorted(records, key=lambda each: len(each.path)):
        data = record.path.removesuffix(PRODUCT_FILE) + DATA_FOLDER
        # A product's own data may hold anything, even another's record.
        if data not in table or record.sha256 or any(is_within(data, each) for each in products):
            continue
        required = is_delivery(record.source.rpartition("/")[0])
        if (record.size or 0) <= RECORD_LIMIT and (delivered := parse_record(read(record.source), required=required)):
            products.append(data)
            recorded = moved(delivered.table.values(), data)
            _check_listing(recorded, moved(below(tree, data), data), exact=exact and delivered.product.on_file_system)
            table |= {each.path: table[each.path]._replace(sha256=each.sha256) for each in recorded if each.sha256}
    return list(table.values())


def product_fault(data: Path) -> str | None:
    """The first way in which a product's data folder differs from its record. It reads every byte."""
    try:
        delivered = local_record(str(data.parent), required=True)
        assert delivered
        found = scan_if_there(os.path.realpath(data))
        _check_listing(delivered.table.values(), found, exact=delivered.product.on_file_system)
        for entry in delivered.table.values():
            if entry.kind == "file":
                check_content(entry, checksum(on_disk(data, entry.path)))
    except (BufferFault, OSError) as fault:
        return printable(str(fault))
    return None
