"""Routes that tell about blocks."""

from aiohttp import web

from skerry_model.api import Log, LogQuery
from skerry_operator.api.exchange import BYTES, INSPECTOR, answer, whole_number

routes = web.RouteTableDef()


@routes.get("/blocks")
async def blocks(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].blocks())


@routes.get("/blocks/{block}")
async def status(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].status(request.match_info["block"]))


@routes.get("/blocks/{block}/submission")
async def submission(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].submission(request.match_info["block"]))


@routes.get("/blocks/{block}/instances")
async def instances(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].instances(request.match_info["block"], request.query.get("stage")))


@routes.get("/blocks/{block}/events")
async def events(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].events(request.match_info["block"], whole_number(request, "start")))


@routes.get("/blocks/{block}/logs")
async def logs(request: web.Request) -> web.Response:
    query = LogQuery.model_validate(dict(request.query))
    return answer(await request.app[INSPECTOR].logs(request.match_info["block"], query))


@routes.get("/blocks/{block}/dashboard")
async def dashboard(request: web.Request) -> web.Response:
    block, instance = request.match_info["block"], request.query.get("instance", "")
    return answer(await request.app[INSPECTOR].dashboard(block, instance))


@routes.get("/buffer")
async def buffer(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].buffer())


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    return answer(await request.app[INSPECTOR].health())


@routes.get("/log")
async def read_log(request: web.Request) -> web.Response:
    log = Log.model_validate(dict(request.query))
    content = await request.app[INSPECTOR].read_log(log, whole_number(request, "offset"))
    return web.Response(body=content, content_type=BYTES)
