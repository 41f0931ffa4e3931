"""Finds products in the catalogue, and explains a search for a name that does not exist."""

from skerry_client.backend import Backend
from skerry_model.api import CatalogueEntry, ProductQuery
from skerry_model.product import delivery_of
from skerry_model.refusals import NotFound, unknown


def search(backend: Backend, query: ProductQuery) -> list[CatalogueEntry]:
    """Raises NotFound for a block that neither exists nor has left a product."""
    found, block = backend.reader.products(query), query.block
    if block is not None and not found and block not in (known := {each.name for each in backend.blocks()}):
        known |= {each.block for each in backend.reader.products(ProductQuery(brief=True))}
        if block not in known:
            raise unknown("block", block, known)
    return found


def in_full(backend: Backend, product: CatalogueEntry) -> CatalogueEntry:
    """The entry with its files, which a brief one lacks."""
    query = ProductQuery(block=product.block, name=product.name, delivery=product.delivery)
    if not (found := backend.reader.products(query)):
        raise NotFound(f"the catalogue has no {product.block}/{product.delivery}/{product.name}")
    return found[0]


def to_download(backend: Backend, block: str, product: str | None, delivery: str | None) -> list[CatalogueEntry]:
    """One product or all, of that delivery or else of the block's last run."""
    latest = {each.name: each for each in _delivered(backend, block, delivery)}
    if product is not None and product not in latest:
        raise unknown("product", product, latest)
    return [in_full(backend, each) for each in latest.values() if product in (None, each.name)]


def _delivered(backend: Backend, block: str, delivery: str | None) -> list[CatalogueEntry]:
    if not (products := search(backend, ProductQuery(block=block, brief=True))):
        raise NotFound(f"{block} has delivered no product")
    if delivery is not None:
        if not (found := [each for each in products if each.delivery == delivery]):
            raise unknown("delivery", delivery, {each.delivery for each in products})
        return found
    try:
        places = {(delivery_of(each), name) for name, each in backend.status(block).products.items()}
    except NotFound:  # it has been deleted
        return [each for each in products if each.uid == products[-1].uid]
    # An earlier run's product must never pass for this run's.
    if not (found := [each for each in products if (each.delivery, each.name) in places]):
        hint = f"for an earlier one's, give --delivery {products[-1].delivery}"
        raise NotFound(f"the last run of {block} has delivered no product; {hint}")
    return found
