"""The engine that copies a product out of the buffer, and verifies the copy.

An attempt that counts as lost may still run beside the next. So no attempt removes any part of the product, and each
puts only whole files and links in the data folder, which are the same for every attempt.
"""

import json
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from skerry_buffer.entries import TreeEntry, as_tree, by_path, check_is_utf8, join, printable, replace_outside_links
from skerry_buffer.products import differences, folders_of, links_of
from skerry_buffer.scanning import made_relative, scan
from skerry_engines.context import Context
from skerry_engines.transfers.checksums import measure
from skerry_engines.transfers.destinations import (
    Destination,
    for_each_file,
    holds,
    open_destination,
    put_whole,
    read_record,
)
from skerry_engines.transfers.errors import TransferError, transfer
from skerry_engines.transfers.ska_metadata import ska_metadata
from skerry_model.engine import SEALED_FILE
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE, RECORD_LIMIT, SKA_FILE, Product, ProductEntry, ProductFile

_BYTES_FOR_EACH_FILE = 160  # in the record, beside its path


def deliver(ctx: Context, destination: str, entry: dict[str, JsonValue]) -> dict[str, int]:
    """Copy the input `product` to a folder or fsspec URL. After a kill at any step, it is safe to call again."""
    with transfer("deliver to", destination):
        described = ProductEntry.model_validate(entry)
        tree = _as_sealed(_list_output(ctx.inputs["product"].resolve()), ctx.scratch.parent / SEALED_FILE)
        parents = {each.path.rpartition("/")[0] for each in tree[1:]}
        empty = [each.path for each in tree[1:] if each.kind == "folder" and each.path not in parents]
        _check_fits(described, tree, empty)

        place, drafts = open_destination(destination), _drafts(ctx.attempt)
        # Asked after the listing: the buffer is freed only once there is a record, so without one it was whole.
        product = _earlier_delivery(place, described)
        for attempt in range(1, ctx.attempt + 1):
            _remove_drafts(place, attempt)
        if product:
            files = _copy(ctx, place, tree, only_verify=True)
            for _, fault in differences(tree, place.scan(DATA_FOLDER), exact=product.on_file_system):
                raise TransferError(f"it already holds {product.name}, where {fault}, and a product is never replaced.")
        else:
            files = _write_data(ctx, place, tree)

        if not (product := product or _earlier_delivery(place, described)):
            product = Product(
                **dict(described),
                delivered_at=datetime.now(UTC),
                files=files,
                empty_folders=empty,
                folders=folders_of(tree),
                links=links_of(tree),
                on_file_system=place.is_file_system,
            )
            for name, content in ((SKA_FILE, ska_metadata(product)), (PRODUCT_FILE, _encode(product))):
                (source := ctx.scratch / name).write_bytes(content)
                place.settle()
                put_whole(place, source, measure(name, source.open("rb")), name, drafts)
        place.settle()
        _remove_drafts(place, ctx.attempt)
        if [(each.path, each.sha256) for each in product.files] != [(each.path, each.sha256) for each in files]:
            raise TransferError(f"it already holds {product.name} with other files, and a product is never replaced.")
        # For the catalogue, since the operator opens no URL.
        (ctx.scratch.parent / PRODUCT_FILE).write_bytes(_encode(product))
    return {"files": len(files), "bytes": sum(file.size for file in files)}


def _list_output(root: Path) -> list[TreeEntry]:
    """Each file, folder and link of the output, with its mode and time. All that is delivered comes from this list."""
    entries = scan(root)
    check_is_utf8(entries)
    table = by_path(entries)

    def leads_outside(link: TreeEntry) -> list[TreeEntry]:
        if direct := made_relative(link, root, table):
            return [direct]
        where = "outside the product" if Path(link.source).exists() else "not there"
        raise TransferError(f"'{link.path}' is a link to '{printable(link.target)}', which is {where}.")

    return replace_outside_links(as_tree(entries), leads_outside)


def _as_sealed(tree: list[TreeEntry], listing: Path) -> list[TreeEntry]:
    """Gives files the checksums and modes with which they were sealed. Other readers may have changed a mode since."""
    sealed = json.loads(listing.read_bytes()) if listing.exists() else {}
    return [
        each._replace(mode=known[0] & 0o777, sha256=known[1]) if (known := sealed.get(each.path)) else each
        for each in tree
    ]


def _drafts(attempt: int) -> str:
    return f".drafts-{attempt}"


def _remove_drafts(place: Destination, attempt: int) -> None:
    with suppress(OSError):  # they are no part of the product
        place.remove(_drafts(attempt))


def _encode(product: Product) -> bytes:
    return f"{product.model_dump_json()}\n".encode()


def _check_fits(entry: ProductEntry, tree: list[TreeEntry], empty: list[str]) -> None:
    listing = sum(len(f"{each.path}{each.target}".encode()) + _BYTES_FOR_EACH_FILE for each in tree)
    if len(entry.model_dump_json().encode()) + listing + len("".join(empty).encode()) > RECORD_LIMIT:
        limit = f"{RECORD_LIMIT // 1024**2} MiB"
        raise TransferError(f"the list of its {len(tree) - 1:,} files is over the limit of {limit}; pack them first.")


def _write_data(ctx: Context, place: Destination, tree: list[TreeEntry]) -> list[ProductFile]:
    # An output that was made again, as after a power cut, need not have the files that an earlier attempt sent.
    kinds, found = {each.path: each.kind for each in tree}, place.scan(DATA_FOLDER)
    for each in reversed(found):
        if kinds.get(each.path) != each.kind:
            place.remove(join(DATA_FOLDER, each.path))
    folders = [each for each in tree if each.kind == "folder"]
    for folder in (_drafts(ctx.attempt), *(join(DATA_FOLDER, each.path) for each in folders)):
        place.make_folder(folder)
    files = _copy(ctx, place, tree, only_verify=False, there=by_path(found))
    for link in (each for each in tree if each.kind == "link"):
        place.put_link(link, f"{DATA_FOLDER}/{link.path}", _drafts(ctx.attempt))
    for each in folders:
        place.set_attributes(each, join(DATA_FOLDER, each.path))
    return files


def _copy(
    ctx: Context, place: Destination, tree: list[TreeEntry], *, only_verify: bool, there: Container[str] = ()
) -> list[ProductFile]:
    entries = [each for each in tree if each.kind == "file"]
    sizes = [each.size or 0 for each in entries]

    def copy(number: int) -> ProductFile:
        entry = entries[number]
        source, target = Path(entry.source), f"{DATA_FOLDER}/{entry.path}"
        file = measure(entry.path, source.open("rb"), mode=entry.mode, mtime_ns=entry.mtime_ns)
        if entry.sha256 not in (None, file.sha256):
            raise TransferError(f"'{file.path}' has changed in the buffer; run its stage again, with `rerun --from`.")
        if only_verify:
            if not holds(place, target, file):
                raise TransferError(f"the copy of '{file.path}' there does not match the original's checksum.")
        elif entry.path in there and holds(place, target, file):
            place.set_attributes(entry, target)
        else:
            put_whole(place, source, file, target, _drafts(ctx.attempt))
        return file

    files, done, total = {}, 0, sum(sizes)
    for file in for_each_file(copy, sizes, threadsafe=place.threadsafe):
        files[file.path] = file
        done += file.size
        ctx.progress(done, total)
    return [files[each.path] for each in entries]


def _earlier_delivery(place: Destination, entry: ProductEntry) -> Product | None:
    product = read_record(place)
    if product and (product.uid, product.run, product.name) != (entry.uid, entry.run, entry.name):
        raise TransferError(
            f"it already holds {product.name} from run {product.run} of {product.block}, "
            "and a product is never replaced."
        )
    return product
