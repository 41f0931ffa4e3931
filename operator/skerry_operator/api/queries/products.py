"""The catalogue for users: searching it, checking the buffer's products against it, and filling it again."""

import asyncio
import re
from contextlib import suppress
from fnmatch import fnmatchcase

from pydantic import JsonValue

from skerry_buffer.reading import Files
from skerry_config_db import keys
from skerry_engines.scrubbing import without_secrets
from skerry_engines.transfers.checksums import measure
from skerry_model.api import CatalogueEntry, Finding, ProductQuery, Rebuilt
from skerry_model.problems import Invalid
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT, Product, ProductFile, Provenance
from skerry_model.refusals import NotFound, Refused
from skerry_model.spec.models import OBJECT_NAME_PATTERN
from skerry_model.spec.yaml_reader import read_documents
from skerry_operator.controller import catalogue
from skerry_operator.controller.record_store import RecordStore, encode


class Products:
    def __init__(self, record_store: RecordStore) -> None:
        self._record_store, self._files = record_store, Files(record_store.buffer)

    async def search(self, query: ProductQuery) -> list[CatalogueEntry]:
        """The deliveries that match, oldest first. Those of deleted blocks are among them."""
        if query.block is not None and not re.fullmatch(OBJECT_NAME_PATTERN, query.block):
            return []
        found = []
        for stored in await self._record_store.store.list(keys.CATALOGUE + (f"{query.block}/" if query.block else "")):
            delivery, name = stored.key.split("/")[-2:]
            if query.delivery in (None, delivery) and _fits(name, query.name):
                try:
                    record = await self._record_store.content(stored.value)
                except FileNotFoundError:
                    raise Refused(f"the buffer has lost the entry of {name}; run `skerry products --rebuild`") from None
                found.append(await asyncio.to_thread(self._entry, record, delivery, query))
        return sorted(filter(None, found), key=lambda product: product.delivered_at)

    def measure(self, location: str, paths: list[str]) -> list[ProductFile | None]:
        """What these files of a product in the buffer hold now. None for one that is gone."""

        def measured(path: str) -> ProductFile | None:
            with suppress(NotFound):
                return measure(path, self._files.open(f"{location}/{path}"))
            return None

        return [measured(path) for path in paths]

    def note(self, finding: Finding) -> None:
        self._record_store.files.mark_product(finding.location, whole=finding.whole)

    async def register(self, record: bytes, location: str) -> Rebuilt:
        """Enters the product whose record was found beside this data folder, in place of any entry that it has."""

        def relocated() -> tuple[str, bytes]:
            product = Product.model_validate_json(record)
            moved = product.model_copy(update={"location": without_secrets(location)})
            return catalogue.key_of(product), encode(moved)

        try:
            key, value = await asyncio.to_thread(relocated)
        except ValueError:
            fault = f"its {PRODUCT_FILE} is damaged, or needs a later release of Skerry"
            return Rebuilt(faults={self._record_store.buffer.locate(without_secrets(location)): fault})
        await self._record_store.store.commit([await catalogue.entry(self._record_store, key, value)])
        return Rebuilt(entered=[key.removeprefix(keys.CATALOGUE)])

    async def rebuild(self) -> Rebuilt:
        """Enters every whole product in the buffer."""
        rebuilt = Rebuilt()
        for path, data in await asyncio.to_thread(self._files.product_records):
            try:
                record = await asyncio.to_thread(self._files.read, path, 0, RECORD_LIMIT)
                rebuilt += await self.register(record, data)
            except Refused as refusal:
                rebuilt += Rebuilt(faults={self._record_store.buffer.locate(data): str(refusal)})
        return rebuilt

    def _entry(self, record: bytes, delivery: str, query: ProductQuery) -> CatalogueEntry | None:
        product = Product.model_validate_json(record)
        if not _matches(product, query):
            return None
        fields = dict(product) | {"location": self._record_store.buffer.locate(product.location)}
        if query.brief:
            fields |= {"files": [], "empty_folders": [], "folders": [], "links": [], "provenance": Provenance()}
        size = sum(file.size for file in product.files)
        return CatalogueEntry(**fields, delivery=delivery, file_count=len(product.files), size=size)


def _matches(product: Product, query: ProductQuery) -> bool:
    given, sources = product.parameters, product.provenance.inputs
    return (
        (query.since is None or product.delivered_at >= query.since)
        and (query.before is None or product.delivered_at < query.before)
        and all(name in given and _is_value(given[name], text) for name, text in query.parameters.items())
        and (query.input is None or any(query.input in f"{s.url}\n{s.digest}\n{s.product or ''}" for s in sources))
        and (query.file is None or any(_names(file.path, query.file) for file in product.files))
    )


def _fits(name: str, pattern: str | None) -> bool:
    return pattern is None or name == pattern or fnmatchcase(name, pattern)


def _names(path: str, pattern: str) -> bool:
    """A folder on the way counts, since a Measurement Set is one."""
    return any(_fits(each, pattern) for each in (path, *path.split("/")))


def _is_value(value: JsonValue, text: str) -> bool:
    """As with `run -p`, the text is YAML unless the parameter is text."""
    if isinstance(value, str):
        return value == text
    with suppress(Invalid):
        return any(document.value == value for document in read_documents(text.encode(), "-p"))
    return False
