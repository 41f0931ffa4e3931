"""Routes that report on blocks, the buffer and the operator's health."""

from aiohttp.web import Request

from skerry_model.api import BufferUse, Dashboard, Health, InstanceInfo, Log, LogQuery, Logs
from skerry_model.events import AnyEvent, Submission
from skerry_model.status import BlockStatus
from skerry_operator.api.routing import INSPECTOR, Routes, WholeNumber

routes = Routes()


@routes.add("GET", "/blocks")
async def blocks(request: Request) -> list[BlockStatus]:
    """The status of every block"""
    return await request.app[INSPECTOR].blocks()


@routes.add("GET", "/blocks/{block}")
async def status(request: Request, block: str) -> BlockStatus:
    """A block's status"""
    return await request.app[INSPECTOR].status(block)


@routes.add("GET", "/blocks/{block}/submission")
async def submission(request: Request, block: str) -> Submission:
    """The spec and paths of the current run"""
    return await request.app[INSPECTOR].submission(block)


@routes.add("GET", "/blocks/{block}/instances")
async def instances(request: Request, block: str, stage: str | None = None) -> list[InstanceInfo]:
    """Instances, with their launches"""
    return await request.app[INSPECTOR].instances(block, stage)


@routes.add("GET", "/blocks/{block}/events")
async def events(request: Request, block: str, start: WholeNumber = 0) -> list[AnyEvent]:
    """Up to 5,000 events"""
    return await request.app[INSPECTOR].events(block, start)


@routes.add("GET", "/blocks/{block}/logs")
async def logs(request: Request, block: str, query: LogQuery) -> Logs:
    """The logs that match"""
    return await request.app[INSPECTOR].logs(block, query)


@routes.add("GET", "/blocks/{block}/dashboard")
async def dashboard(request: Request, block: str, instance: str = "") -> Dashboard | None:
    """Where a Dask engine's dashboard is"""
    return await request.app[INSPECTOR].dashboard(block, instance)


@routes.add("GET", "/log")
async def read_log(request: Request, query: Log, offset: WholeNumber = 0) -> bytes:
    """Up to 4 MiB of a log"""
    return await request.app[INSPECTOR].read_log(query, offset)


@routes.add("GET", "/buffer")
async def buffer(request: Request) -> BufferUse:
    """The buffer's disk usage"""
    return await request.app[INSPECTOR].buffer()


@routes.add("GET", "/health")
async def health(request: Request) -> Health:
    """Whether etcd and Kafka respond, and which replica is the leader"""
    return await request.app[INSPECTOR].health()
