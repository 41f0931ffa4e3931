"""Calls to etcd that survive restarts, dead members, dead connections and expired tokens."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import cycle
from typing import Any, TypeVar

import grpc
from aetcd import rpc

from skerry_config_db.backoff import Backoff, TryAgain
from skerry_config_db.etcd.errors import NO_AUTHENTICATION, Refused, explain
from skerry_config_db.etcd.settings import Settings
from skerry_config_db.store import Unavailable

T = TypeVar("T")

TRY_SECONDS = 5.0

_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # Else a new channel would share the dead connection that it replaces.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.enable_http_proxy", 0),
)


class Link:
    """One connection to one member, used until its first failure."""

    def __init__(self, address: str, settings: Settings) -> None:
        self.address = address
        self.users = 0
        # A member that is cut off from its leader then says so, and does not serve a watch in silence.
        self.metadata = [("hasleader", "true")]
        self._settings = settings
        self.channel = self.dial(grpc.aio)
        self.kv = rpc.KVStub(self.channel)
        self.lease = rpc.LeaseStub(self.channel)
        self.watch = rpc.WatchStub(self.channel)
        self.auth = rpc.AuthStub(self.channel)
        self.maintenance = rpc.MaintenanceStub(self.channel)
        self._login = rpc.AuthenticateRequest(name=settings.username, password=settings.password)
        self._needs_login = bool(settings.username)
        self._logging_in = asyncio.Lock()

    def dial(self, library: Any) -> Any:
        """A new channel to the member, from `grpc.aio` or, for use in a thread, from `grpc`."""
        settings, target = self._settings, f"dns:///{self.address}"
        if not settings.encrypted:
            return library.insecure_channel(target, _OPTIONS)
        pems = (path.read_bytes() if path else None for path in (settings.ca, settings.key, settings.cert))
        return library.secure_channel(target, grpc.ssl_channel_credentials(*pems), _OPTIONS)

    async def log_in(self) -> None:
        async with self._logging_in:
            if not self._needs_login:
                return
            try:
                answer = await self.auth.Authenticate(self._login, timeout=TRY_SECONDS)
                self.metadata.append(("token", answer.token))
            except grpc.aio.AioRpcError as error:
                if NO_AUTHENTICATION not in (error.details() or ""):
                    raise
            self._needs_login = False


class Connection:
    """Every transient failure is handled alike: a new connection, to the next member, with a new token."""

    def __init__(self, settings: Settings) -> None:
        self.backoff = Backoff(shortest=0.05, longest=1.0)
        self._settings = settings
        self._addresses = cycle(settings.addresses)
        self._current: Link | None = None
        self._open: set[Link] = set()
        self._closed = False

    async def call(self, method: Callable[[Link], Any], request: object, seconds: float = TRY_SECONDS) -> Any:
        """The answer to a request that is safe to send twice."""
        return await self.retry(lambda link: method(link)(request, metadata=link.metadata), seconds)

    async def retry(self, work: Callable[[Link], Awaitable[T]], seconds: float = TRY_SECONDS) -> T:
        """Try `work` until it succeeds, for at most `seconds` each time."""

        async def attempt() -> T:
            async with self.link() as link, asyncio.timeout(seconds):
                return await work(link)

        return await self.backoff.retry(attempt)

    @asynccontextmanager
    async def link(self) -> AsyncIterator[Link]:
        """Provides the current link for one try, whose failure is raised as TryAgain or Unavailable."""
        self._check_open()
        if self._current is None:
            self._current = Link(next(self._addresses), self._settings)
            self._open.add(self._current)
        link = self._current
        link.users += 1
        try:
            await link.log_in()
            yield link
        except TimeoutError as error:
            self._retire(link)
            raise TryAgain(f"Waiting for etcd at {link.address}: it does not answer.") from error
        except grpc.aio.AioRpcError as error:
            failure = explain(error, link.address, has_password=bool(self._settings.username))
            if not isinstance(failure, Refused) or error.code() == grpc.StatusCode.UNAVAILABLE:
                self._retire(link)
            raise failure from error
        except asyncio.CancelledError:
            # gRPC reports a closed channel by cancelling its callers.
            if (task := asyncio.current_task()) and not task.cancelling():
                self._check_open()
            raise
        finally:
            link.users -= 1
            if link is not self._current and not link.users:
                self._open.discard(link)
                await link.channel.close()

    def to_each_member(self) -> list["Connection"]:
        """New connections, one for each endpoint."""
        return [Connection(replace(self._settings, addresses=(address,))) for address in self._settings.addresses]

    async def close(self) -> None:
        self._closed = True
        while self._open:
            await self._open.pop().channel.close()

    def _retire(self, link: Link) -> None:
        if link is self._current:
            self._current = None

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("The Configuration Database has been closed.")
