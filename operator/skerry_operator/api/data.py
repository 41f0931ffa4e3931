"""Routes that upload and download files. Paths go in the query string, which the API server's proxy leaves alone."""

import asyncio
import os

from aiohttp import StreamReader, web

from skerry_model.api import Listing, Receipt, Upload
from skerry_operator.api.routing import BYTES, INSPECTOR, Routes, WholeNumber

routes = Routes()

_CHUNK = 1024 * 1024
_MAX_UPLOAD_RECORD = 64 * 1024 * 1024  # about 300,000 files


@routes.add("POST", "/uploads", max_body=_MAX_UPLOAD_RECORD)
async def begin_upload(request: web.Request, body: Upload) -> Receipt:
    """Begins or resumes an upload"""
    return await asyncio.to_thread(request.app[INSPECTOR].uploads.begin, body)


@routes.add("PUT", "/uploads/{id}")
async def write(
    request: web.Request,
    id: str,
    body: StreamReader,
    file: WholeNumber = 0,
    size: WholeNumber = 0,
    offset: WholeNumber = 0,
) -> None:
    """Writes part of a file"""
    async for chunk in body.iter_chunked(_CHUNK):
        await asyncio.to_thread(request.app[INSPECTOR].uploads.write, id, file, size, offset, chunk)
        offset += len(chunk)


@routes.add("POST", "/uploads/{id}/finish")
async def finish_upload(request: web.Request, id: str) -> None:
    """Verifies an upload, and renames it into place"""
    await asyncio.to_thread(request.app[INSPECTOR].uploads.finish, id)


@routes.add("GET", "/listing")
async def listing(request: web.Request, path: str = "") -> Listing:
    """Lists a path in imports/ or products/"""
    return await asyncio.to_thread(request.app[INSPECTOR].files.listing, path)


@routes.add("GET", "/file")
async def read_file(request: web.Request, path: str = "") -> web.StreamResponse:
    """A file in imports/ or products/, or a Range of it. Links are not followed"""
    with await asyncio.to_thread(request.app[INSPECTOR].files.open, path) as file:
        size = os.fstat(file.fileno()).st_size
        response = web.StreamResponse(headers={"Content-Type": BYTES, "Accept-Ranges": "bytes"})
        span = _span(request, size)
        if "Range" in request.headers:
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
        response.content_length = len(span)
        await response.prepare(request)
        for offset in span[::_CHUNK]:
            length = min(_CHUNK, span.stop - offset)
            await response.write(await asyncio.to_thread(os.pread, file.fileno(), length, offset))
    await response.write_eof()
    return response


def _span(request: web.Request, size: int) -> range:
    unsatisfiable = web.HTTPRequestRangeNotSatisfiable(
        text=f"the range must be one span within the file's {size} bytes"
    )
    try:
        span = range(size)[request.http_range]
    except ValueError:
        raise unsatisfiable from None
    if not span and "Range" in request.headers:
        raise unsatisfiable
    return span
