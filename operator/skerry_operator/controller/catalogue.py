"""Adds products to the catalogue, and tracks whether each is still intact."""

import asyncio
import re

from skerry_buffer.layout import CATALOGUE, ProductId, RunId
from skerry_buffer.storage import Storage
from skerry_config_db import Lease, Put, keys
from skerry_config_db.store import KeyValue
from skerry_model.digests import digest
from skerry_model.engine import EngineConfig, IslandConfig
from skerry_model.events import Exit, Submission
from skerry_model.product import PRODUCT_FILE, Product, ProductEntry, delivery_of
from skerry_model.status import BlockStatus
from skerry_operator.controller.record_store import RecordStore

_LAST_TRY = 10  # a restart budget counts within a window, which a slow failure never fills
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.~-]*")


async def receive(storage: Storage, island: IslandConfig, run: RunId, engine: EngineConfig, exit: Exit) -> Exit:
    """Takes the record from the island of a delivery that has ended. Without one, it has not succeeded."""
    if exit.cause is None:
        sent = ProductEntry.model_validate(engine.arguments["entry"])
        try:
            await storage.keep_product_record(island, run, sent.name, sent.location)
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
    return await record_store.put(key, record, CATALOGUE, name=digest(key, 32))


async def enter(record_store: RecordStore, run: RunId, product: ProductId, fence: Lease) -> None:
    """Enters a product whose record `receive` has saved."""
    record = await asyncio.to_thread(record_store.files.read_delivered, run, product.name)
    key = keys.product(run.block, product.delivery.rpartition("/")[2], product.name)
    await record_store.commit([await entry(record_store, key, record)], fence)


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
    note = await asyncio.to_thread(record_store.files.read_last_products, block)
    if note is not None and (rerun := BlockStatus.model_validate_json(note)).uid == last.uid:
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
        await asyncio.to_thread(record_store.files.write_last_products, status.name, note.model_dump_json().encode())
