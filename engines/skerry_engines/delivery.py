"""The engine that copies a product out of the buffer, and proves the copy whole.

A try that was given up for lost may run on beside the next. So no try removes anything from the data folder, or puts
anything there but whole files, which are the same for every try.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from pydantic import JsonValue

from skerry_engines.checksums import measure
from skerry_engines.context import Context
from skerry_engines.destinations import (
    Destination,
    for_each_file,
    measure_copy,
    open_destination,
    put_whole,
    read_record,
)
from skerry_engines.redaction import TransferError, transfer
from skerry_engines.ska_metadata import ska_metadata
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE, RECORD_LIMIT, SKA_FILE, Product, ProductEntry, ProductFile

_BYTES_FOR_EACH_FILE = 120  # in the record, beside its path


def deliver(ctx: Context, destination: str, entry: dict[str, JsonValue]) -> dict[str, int]:
    """Copy the input `product` to a folder or fsspec URL. After a kill at any step, it is safe to call again."""
    with transfer("deliver to", destination):
        described = ProductEntry.model_validate(entry)
        root = ctx.inputs["product"].resolve()
        contents = dict(_walk(root, PurePosixPath(), (root,)))
        _check_fits(described, contents)
        sources = {path: source for path, source in contents.items() if source.is_file()}
        folders = [path for path in contents if path not in sources]
        empty = [path for path in folders if not any(contents[path].iterdir())]

        place, drafts = open_destination(destination), _drafts(ctx.attempt)
        # Asked after the walk: the buffer is freed only once there is a record, so with none the walk saw it all.
        product = _earlier_delivery(place, described)
        for attempt in range(1, ctx.attempt + 1):
            place.remove(_drafts(attempt))
        if not product:
            for folder in (drafts, DATA_FOLDER, *(f"{DATA_FOLDER}/{path}" for path in folders)):
                place.make_folder(folder)
        files = _copy(ctx, place, sources, only_verify=product is not None)

        if not (product := product or _earlier_delivery(place, described)):
            product = Product(**dict(described), delivered_at=datetime.now(UTC), files=files, empty_folders=empty)
            for name, content in ((SKA_FILE, ska_metadata(product)), (PRODUCT_FILE, _encode(product))):
                (source := ctx.scratch / name).write_bytes(content)
                place.settle()
                put_whole(place, source, measure(name, source.open("rb")), name, drafts)
            place.settle()
        place.remove(drafts)
        if product.files != files:
            raise TransferError(f"it already holds {product.name} with other files, and a product is never replaced.")
        # For the catalogue, since the operator opens no URL.
        (ctx.scratch.parent / PRODUCT_FILE).write_bytes(_encode(product))
    return {"files": len(files), "bytes": sum(file.size for file in files)}


def _drafts(attempt: int) -> str:
    return f".drafts-{attempt}"


def _encode(product: Product) -> bytes:
    return f"{product.model_dump_json()}\n".encode()


def _check_fits(entry: ProductEntry, contents: dict[str, Path]) -> None:
    listing = sum(len(path.encode()) + _BYTES_FOR_EACH_FILE for path in contents)
    if len(entry.model_dump_json().encode()) + listing > RECORD_LIMIT:
        limit = f"{RECORD_LIMIT // 1024**2} MiB"
        raise TransferError(f"the list of its {len(contents):,} files is over the limit of {limit}; pack them first.")


def _copy(ctx: Context, place: Destination, sources: dict[str, Path], *, only_verify: bool) -> list[ProductFile]:
    paths, sizes = list(sources), [source.stat().st_size for source in sources.values()]

    def copy(number: int) -> ProductFile:
        source, target = sources[paths[number]], f"{DATA_FOLDER}/{paths[number]}"
        file = measure(paths[number], source.open("rb"))
        if (only_verify or ctx.attempt > 1) and measure_copy(place, target, file.path) == file:
            return file
        if only_verify:
            raise TransferError(f"the copy of '{file.path}' there does not match the original's checksum.")
        put_whole(place, source, file, target, _drafts(ctx.attempt))
        return file

    files, done, total = {}, 0, sum(sizes)
    for file in for_each_file(copy, sizes, threadsafe=place.threadsafe):
        files[file.path] = file
        done += file.size
        ctx.progress(done, total)
    return [files[path] for path in paths]


def _walk(folder: Path, name: PurePosixPath, ancestors: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Each path in the product, a folder before its contents, with the real file or folder behind it."""
    for child in sorted(folder.iterdir()):
        path = name / child.name
        if any("\ud800" <= character <= "\udfff" for character in child.name):
            raise TransferError(f"the name {bytes(path)!r} is not UTF-8.")
        real = _follow(child, path, ancestors) if child.is_symlink() else child
        if not (real.is_file() or real.is_dir()):
            raise TransferError(f"'{path}' is a special file, such as a pipe or a socket.")
        yield str(path), real
        if real.is_dir():
            yield from _walk(real, path, (*ancestors, real))


def _follow(link: Path, path: PurePosixPath, ancestors: tuple[Path, ...]) -> Path:
    if not link.exists():
        raise TransferError(f"'{path}' is a link to '{link.readlink()}', which is not there.")
    real = link.resolve()
    if not real.is_relative_to(ancestors[0]):
        raise TransferError(f"'{path}' is a link to '{link.readlink()}', which is outside the product.")
    if real in ancestors:
        raise TransferError(f"'{path}' is a link to a folder that holds it.")
    return real


def _earlier_delivery(place: Destination, entry: ProductEntry) -> Product | None:
    product = read_record(place)
    if product and (product.uid, product.run, product.name) != (entry.uid, entry.run, entry.name):
        raise TransferError(
            f"it already holds {product.name} from run {product.run} of {product.block}, "
            "and a product is never replaced."
        )
    return product
