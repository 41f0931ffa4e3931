"""The engine that copies a product out of the buffer, and proves the copy whole."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from pydantic import JsonValue

from skerry_engines.checksums import measure
from skerry_engines.context import Context
from skerry_engines.destinations import Destination, open_destination
from skerry_engines.redaction import TransferError, transfer
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE, Product, ProductEntry, ProductFile


def deliver(ctx: Context, destination: str, entry: dict[str, JsonValue]) -> dict[str, int]:
    """Copy the input `product` to a folder or fsspec URL. After a kill at any step, it is safe to call again."""
    with transfer("deliver to", destination):
        described = ProductEntry.model_validate(entry)
        root = ctx.inputs["product"].resolve()
        contents = dict(_walk(root, PurePosixPath(), (root,)))
        sources = {path: source for path, source in contents.items() if source.is_file()}
        folders = {path: source for path, source in contents.items() if path not in sources}
        total = sum(source.stat().st_size for source in sources.values())

        place = open_destination(destination)
        earlier = _earlier_delivery(place, described)
        if not earlier:
            place.clear(DATA_FOLDER)
            for folder in (DATA_FOLDER, *(f"{DATA_FOLDER}/{path}" for path in folders)):
                place.make_folder(folder)

        files, done = [], 0
        for path, source in sources.items():
            file = measure(path, source.open("rb"))
            if not earlier:
                place.put(source, f"{DATA_FOLDER}/{path}")
            _verify(place, file)
            files.append(file)
            done += file.size
            ctx.progress(done, total)

        if not earlier:
            empty = [path for path, source in folders.items() if not any(source.iterdir())]
            product = Product(**dict(described), delivered_at=datetime.now(UTC), files=files, empty_folders=empty)
            place.commit(PRODUCT_FILE, f"{product.model_dump_json(indent=2)}\n".encode())
        elif earlier.files != files:
            raise TransferError(f"it already holds {earlier.name} with other files, and a product is never replaced.")
    return {"files": len(files), "bytes": done}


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
    if not place.exists(PRODUCT_FILE):
        return None
    with place.open(PRODUCT_FILE) as stream:
        product = Product.model_validate_json(stream.read())
    if (product.uid, product.run, product.name) != (entry.uid, entry.run, entry.name):
        raise TransferError(
            f"it already holds {product.name} from run {product.run} of {product.block}, "
            "and a product is never replaced."
        )
    return product


def _verify(place: Destination, file: ProductFile) -> None:
    if measure(file.path, place.open(f"{DATA_FOLDER}/{file.path}")) != file:
        raise TransferError(f"the copy of '{file.path}' there does not match the original's checksum.")
