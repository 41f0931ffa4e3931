"""Routes for the catalogue."""

import asyncio

from aiohttp import web

from skerry_model.api import Finding, ProductFiles, ProductQuery
from skerry_model.product import RECORD_LIMIT
from skerry_operator.api.exchange import INSPECTOR, answer

routes = web.RouteTableDef()

PARAMETER = "parameter."


@routes.get("/products")
async def search(request: web.Request) -> web.Response:
    given = {key.removeprefix(PARAMETER): value for key, value in request.query.items() if key.startswith(PARAMETER)}
    query = ProductQuery.model_validate({**request.query, "parameters": given})
    return answer(await request.app[INSPECTOR].products.search(query))


@routes.put("/products")
async def register(request: web.Request) -> web.Response:
    if "://" not in (location := request.query.get("location", "")):
        raise web.HTTPBadRequest(text="location must be the URL of a product's data folder")
    record = await request.clone(client_max_size=RECORD_LIMIT + 1).read()
    return answer(await request.app[INSPECTOR].products.register(record, location))


@routes.post("/products/rebuild")
async def rebuild(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].products.rebuild())


@routes.post("/products/checksums")
async def measure(request: web.Request) -> web.Response:
    asked = ProductFiles.model_validate_json(await request.clone(client_max_size=RECORD_LIMIT).read())
    return answer(await asyncio.to_thread(request.app[INSPECTOR].products.measure, asked.location, asked.paths))


@routes.post("/products/findings")
async def note(request: web.Request) -> web.Response:
    await asyncio.to_thread(request.app[INSPECTOR].products.note, Finding.model_validate_json(await request.read()))
    return web.Response(status=204)
