"""Routes for the catalogue."""

import asyncio
from typing import Annotated

from aiohttp.web import HTTPBadRequest, Request
from pydantic import model_validator

from skerry_model.api import CatalogueEntry, Finding, ProductFiles, ProductQuery, Rebuilt
from skerry_model.product import RECORD_LIMIT, Product, ProductFile
from skerry_operator.api.routing import INSPECTOR, Routes

routes = Routes()

_PREFIX = "parameter."


class _ProductQueryString(ProductQuery):
    @model_validator(mode="before")
    @classmethod
    def _collect_parameters(cls, query: dict[str, str]) -> dict[str, object]:
        given = {key.removeprefix(_PREFIX): value for key, value in query.items() if key.startswith(_PREFIX)}
        return {**query, "parameters": given}


@routes.add("GET", "/products")
async def search(request: Request, query: _ProductQueryString) -> list[CatalogueEntry]:
    """The catalogue's entries that match. `parameter.NAME=VALUE` matches a parameter"""
    return await request.app[INSPECTOR].products.search(query)


@routes.add("PUT", "/products", max_body=RECORD_LIMIT + 1)
async def register(request: Request, body: Annotated[bytes, Product], location: str = "") -> Rebuilt:
    """Adds a product that is stored at a URL to the catalogue"""
    if "://" not in location:
        raise HTTPBadRequest(text="location must be the URL of a product's data folder")
    return await request.app[INSPECTOR].products.register(body, location)


@routes.add("POST", "/products/rebuild")
async def rebuild(request: Request) -> Rebuilt:
    """Adds the products in the buffer to the catalogue"""
    return await request.app[INSPECTOR].products.rebuild()


@routes.add("POST", "/products/checksums", max_body=RECORD_LIMIT, read_only=True)
async def measure(request: Request, body: ProductFiles) -> list[ProductFile | None]:
    """The sizes and checksums of a product's files"""
    return await asyncio.to_thread(request.app[INSPECTOR].products.measure, body.location, body.paths)


@routes.add("POST", "/products/findings")
async def note(request: Request, body: Finding) -> None:
    """Records whether a product is intact, for the next rerun"""
    await asyncio.to_thread(request.app[INSPECTOR].products.note, body)
