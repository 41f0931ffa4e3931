"""Gives each block a Kafka login of its own, which its pods read from a Secret that the block owns."""

import asyncio
import logging
import secrets
from base64 import b64decode, b64encode
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from skerry_model.compiler import compile_block
from skerry_model.engine import GLOBAL_TOPICS, EngineConfig
from skerry_model.events import Submission
from skerry_operator.cluster.kube import ApiError, Kube
from skerry_operator.core.names import RunNames
from skerry_operator.launchers.pod_specs import owned_metadata
from skerry_operator.topics import Topics, login_secret
from skerry_queues import QueueError
from skerry_queues.kafka_clients import VARIABLES, Clients
from skerry_queues.kafka_users import CannotConfine, Reach, grant, revoke

_log = logging.getLogger(__name__)
_THREADS = 8
_USERNAME, _PASSWORD = "SKERRY_KAFKA_USERNAME", "SKERRY_KAFKA_PASSWORD"
_ADVICE = "allow that, or set the chart's kafka.sharedLogin to let every block reach all that the operator can"


class TopicsWithLogins(Topics):
    """The Secret is the only record of a password, so a new operator goes on with what it finds there."""

    def __init__(self, environ: Mapping[str, str], kube: Kube, *, shared: bool) -> None:
        """`shared` hands every block the operator's own login instead."""
        # In an outage each call holds a thread for seconds, and blocks with no queues must not wait for those.
        super().__init__(environ, ThreadPoolExecutor(_THREADS, "skerry-kafka"))
        self._kube, self._shared = kube, shared
        self._logins: dict[str, tuple[int, asyncio.Task[None]]] = {}
        """By UID, the block's run and the making of its login."""

    def prepare(self, block: Submission, engine: EngineConfig) -> set[asyncio.Task[None]]:
        if not engine.needs_queues:
            return set()
        run, login = self._logins.get(block.uid, (None, None))
        if login is None or run != block.run or (login.done() and login.exception()):
            login = asyncio.create_task(self._make_login(block, after=login))
            self._logins[block.uid] = block.run, login
        return super().prepare(block, engine) | {login}

    async def remove(self, names: RunNames) -> None:
        """Kubernetes removes the Secret, with its owner."""
        if names.uid in self._logins:
            await asyncio.wait([self._logins[names.uid][1]])  # or it could make the user after this has removed it
            self._logins.pop(names.uid, None)
        if not self._shared:
            try:
                await self._patiently(lambda: revoke(Clients(self._environ), _user(names)))
            except CannotConfine as fault:
                _log.warning("the Kafka user %s, if it was ever made, is left: %s", _user(names), fault)
        await super().remove(names)

    async def _make_login(self, block: Submission, after: asyncio.Task[None] | None) -> None:
        if after:
            await asyncio.wait([after])
        names = RunNames.of(block)
        try:
            variables = await self._keep_secret(block, _user(names))
        except ApiError as error:
            raise QueueError(f"the Secret {login_secret(block)} was refused: {error}") from None
        if self._shared:
            return
        try:
            await self._patiently(
                lambda: grant(Clients(self._environ), _user(names), variables[_PASSWORD], _reach(block, names))
            )
        except CannotConfine as fault:
            raise QueueError(f"each block needs a Kafka user of its own, but {fault}; {_ADVICE}") from None

    async def _keep_secret(self, block: Submission, user: str) -> dict[str, str]:
        """Brings the Secret up to date, but for a password that running engines may hold, and gives what it says."""
        path, name = f"{self._kube.core}/secrets", login_secret(block)
        while True:
            found = await self._kube.find("GET", f"{path}/{name}")
            held = {key: b64decode(value).decode() for key, value in (found or {}).get("data", {}).items()}
            variables = {key: self._environ[key] for key in VARIABLES if self._environ.get(key)}
            if not self._shared:
                password = held[_PASSWORD] if held.get(_USERNAME) == user else secrets.token_hex(24)
                variables |= {_USERNAME: user, _PASSWORD: password}
            if variables == held:
                return variables
            data = {key: b64encode(value.encode()).decode() for key, value in variables.items()}
            try:
                if found:
                    await self._kube.call("PUT", f"{path}/{name}", found | {"data": data})
                else:
                    await self._kube.call("POST", path, {"metadata": owned_metadata(name, block), "data": data})
            except ApiError as error:
                if error.status != 409:  # as when our own request has landed unanswered
                    raise
            else:
                return variables


def _user(names: RunNames) -> str:
    return f"skerry-{names.block_id}"


def _reach(block: Submission, names: RunNames) -> Reach:
    plan = compile_block(block.name, block.spec)
    programs = [step.program for step in plan.root.walk()]
    topics = {name: GLOBAL_TOPICS + name for name, queue in plan.spec.queues.items() if queue.global_}
    return Reach(
        names.topics,
        reads=frozenset(topics[name] for each in programs for name in each.subscribes if name in topics),
        writes=frozenset(topics[name] for each in programs for name in each.publishes if name in topics),
    )
