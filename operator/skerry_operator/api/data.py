"""Routes that move data. A path travels in the query, which the API server's proxy leaves as it is."""

import asyncio
import os

from aiohttp import web

from skerry_model.api import Upload
from skerry_operator.api.exchange import BYTES, INSPECTOR, answer, whole_number

routes = web.RouteTableDef()

_PIECE = 1024 * 1024
_LONGEST_RECORD = 64 * 1024 * 1024  # of an upload: some 300,000 files


@routes.post("/uploads")
async def begin_upload(request: web.Request) -> web.Response:
    record = await request.clone(client_max_size=_LONGEST_RECORD).read()
    upload = await asyncio.to_thread(Upload.model_validate_json, record)
    return answer(await asyncio.to_thread(request.app[INSPECTOR].uploads.begin, upload))


@routes.put("/uploads/{id}")
async def write(request: web.Request) -> web.Response:
    uploads = request.app[INSPECTOR].uploads
    number, size, offset = (whole_number(request, name) for name in ("file", "size", "offset"))
    async for piece in request.content.iter_chunked(_PIECE):
        await asyncio.to_thread(uploads.write, request.match_info["id"], number, size, offset, piece)
        offset += len(piece)
    return web.Response(status=204)


@routes.post("/uploads/{id}/finish")
async def finish_upload(request: web.Request) -> web.Response:
    await asyncio.to_thread(request.app[INSPECTOR].uploads.finish, request.match_info["id"])
    return web.Response(status=204)


@routes.get("/listing")
async def listing(request: web.Request) -> web.Response:
    return answer(await asyncio.to_thread(request.app[INSPECTOR].files.listing, request.query.get("path", "")))


@routes.get("/file", allow_head=False)
async def read_file(request: web.Request) -> web.StreamResponse:
    with await asyncio.to_thread(request.app[INSPECTOR].files.open, request.query.get("path", "")) as file:
        size = os.fstat(file.fileno()).st_size
        response = web.StreamResponse(headers={"Content-Type": BYTES, "Accept-Ranges": "bytes"})
        span = _span(request, size)
        if "Range" in request.headers:
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
        response.content_length = len(span)
        await response.prepare(request)
        for offset in span[::_PIECE]:
            length = min(_PIECE, span.stop - offset)
            await response.write(await asyncio.to_thread(os.pread, file.fileno(), length, offset))
    await response.write_eof()
    return response


def _span(request: web.Request, size: int) -> range:
    unmet = web.HTTPRequestRangeNotSatisfiable(text=f"the range must be one span within the file's {size} bytes")
    try:
        span = range(size)[request.http_range]
    except ValueError:
        raise unmet from None
    if not span and "Range" in request.headers:
        raise unmet
    return span
