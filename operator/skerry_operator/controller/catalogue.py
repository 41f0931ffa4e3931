"""Adds products to the catalogue, and tracks whether each is still intact."""

import asyncio
import re

from skerry_buffer import Buffer
from skerry_buffer.files import read_regular, write_durably
from skerry_buffer.imports import local_path
from skerry_buffer.islands import Island
from skerry_buffer.products import product_fault
from skerry_config_db import Put, keys
from skerry_config_db.store import KeyValue
from skerry_model.engine import EngineConfig
from skerry_model.events import Exit, Submission
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT, Product, ProductEntry, delivery_of
from skerry_model.status import BlockStatus
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.core.names import RunNames, digest, file_name

FOLDER = "catalogue"
"""In the buffer: entries that are too large for the database, and a mark for each product that was found damaged."""

_LAST_TRY = 10  # a restart budget counts within a window, which a slow failure never fills
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.~-]*")


def received_path(submission: Submission, product: str) -> str:
    """Where a record waits between its engine's end and its entry in the catalogue."""
    return f"{RunNames.of(submission).folder}/delivered/{file_name(product)}.json"


def receive(island: Island, submission: Submission, engine: EngineConfig, exit: Exit) -> Exit:
    """Takes the record from the island of a delivery that has ended. Without one, it has not succeeded."""
    if exit.cause is None:
        sent = ProductEntry.model_validate(engine.arguments["entry"])
        try:
            record = read_regular(island.path, PRODUCT_FILE, RECORD_LIMIT) or b""
            if len(record) > RECORD_LIMIT or Product.model_validate_json(record).location != sent.location:
                raise ValueError
            write_durably(island.buffer.root / received_path(submission, sent.name), record)
        except (OSError, ValueError) as error:
            fault = error.strerror if isinstance(error, OSError) else "it is missing or damaged"
            exit = exit.model_copy(update={"cause": "Error", "message": f"its {PRODUCT_FILE} cannot be kept: {fault}"})
    # The storage may be at fault, and that may pass.
    return exit.model_copy(update={"passing": engine.attempt < _LAST_TRY}) if exit.cause == "Error" else exit


def key_of(product: ProductEntry) -> str:
    """Derived from the location at which it was delivered, so a product that has been moved keeps its key."""
    delivery = delivery_of(product.location)
    if not all(map(_NAME.fullmatch, (product.block, delivery, product.name))):
        raise ValueError("it names no block, delivery or product")
    return keys.product(product.block, delivery, product.name)


async def entry(record_store: RecordStore, key: str, record: bytes) -> Put:
    return await record_store.put(key, record, FOLDER, name=digest(key, 32))


async def last_products(record_store: RecordStore, block: str) -> dict[str, str]:
    """The products' locations, all from the last run that delivered any, of any block with this name."""
    deliveries: dict[str, list[KeyValue]] = {}
    for stored in await record_store.store.list(f"{keys.CATALOGUE}{block}/"):
        # A delivery's name starts with the second at which its run began.
        deliveries.setdefault(stored.key.split("/")[-2].partition("-")[0], []).append(stored)
    if not deliveries:
        return {}
    records = [await record_store.content(stored.value) for stored in deliveries[max(deliveries)]]
    products = [await asyncio.to_thread(Product.model_validate_json, record) for record in records]
    last = max(products, key=lambda product: product.delivered_at)
    rerun = await asyncio.to_thread(_read_last_products, record_store.buffer, block)
    if rerun and rerun.uid == last.uid:
        return rerun.products
    return {
        each.name: record_store.buffer.locate(each.location)
        for each in products
        if (each.uid, each.run) == (last.uid, last.run)
    }


async def note_last_products(record_store: RecordStore, submission: Submission) -> None:
    """Before a block is deleted. A rerun delivers only some products again, and only its status says which it kept."""
    status = await record_store.get(keys.status(submission.name), BlockStatus) if submission.run > 1 else None
    if status and status.phase == "Succeeded" and status.products:
        note = BlockStatus(
            name=status.name, uid=status.uid, run=status.run, phase=status.phase, products=status.products
        )
        path = record_store.buffer.root / _last_products_path(status.name)
        await asyncio.to_thread(write_durably, path, note.model_dump_json().encode())


def _read_last_products(buffer: Buffer, block: str) -> BlockStatus | None:
    path = buffer.root / _last_products_path(block)
    return BlockStatus.model_validate_json(path.read_bytes()) if path.exists() else None


def _last_products_path(block: str) -> str:
    """In the buffer, since it cannot be rebuilt from the products if the Configuration Database is lost."""
    return f"{FOLDER}/last-products/{file_name(block)}"


def mark(buffer: Buffer, location: str, *, whole: bool) -> None:
    """Notes what a check of the product found, for the next rerun of its block."""
    if whole:
        (buffer.root / _mark_path(location)).unlink(missing_ok=True)
    else:
        write_durably(buffer.root / _mark_path(location), b"")


def why_undelivered(buffer: Buffer, location: str) -> str | None:
    """Why a rerun cannot count on an earlier delivery. A local one is read; for a URL, past checks count."""
    path = None if buffer.mounted and "://" in location else local_path(location)
    if path is not None and not (buffer.root / path).exists():
        return "its product is gone"
    if (buffer.root / _mark_path(location)).exists():
        return "its product was found damaged or gone"
    return None if path is None else product_fault(buffer.root / path)


def _mark_path(location: str) -> str:
    return f"{FOLDER}/damaged/{digest(location.split('/')[-4:], 32)}"
