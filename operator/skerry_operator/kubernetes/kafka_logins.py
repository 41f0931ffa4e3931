"""Gives each block a Kafka login of its own, which its pods read from a Secret that the block owns."""

import asyncio
import logging
import secrets
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial

from skerry_buffer import Buffer
from skerry_model.compiler.block import compile_block
from skerry_model.engine import GLOBAL_TOPICS, JOURNAL_ID_VARIABLE, EngineConfig, QueueLink
from skerry_model.events import Submission
from skerry_operator.controller.topic_ids import TopicIds
from skerry_operator.controller.topics import Topics, login_secret
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import QueuesLost
from skerry_operator.kubernetes.client import ApiError, Kube
from skerry_operator.kubernetes.kafka_secrets import change_secret, read_secret
from skerry_operator.kubernetes.pods.specs import owned_metadata
from skerry_queues import BrokerUnavailable, MessagesLost, QueueError
from skerry_queues.kafka_clients import VARIABLES, Clients, login_variables
from skerry_queues.kafka_users import (
    CannotRestrictUsers,
    TopicAccess,
    assign_user,
    block_mechanism,
    can_log_in,
    enable_login,
    revoke_user,
    users_of,
)

_log = logging.getLogger(__name__)
_THREADS = 8
_USERNAME, _PASSWORD = "SKERRY_KAFKA_USERNAME", "SKERRY_KAFKA_PASSWORD"
_ADVICE = "allow that, or set the chart's kafka.sharedLogin to let every block reach all that the operator can"
REMOVAL_TIMEOUT = 15.0  # seconds
LEFTOVERS = "skerry-kafka-leftovers"
"""The Secret whose keys are the topic prefixes of deleted blocks that Kafka may still hold."""
_LEFTOVERS_METADATA = {
    "name": LEFTOVERS,
    "labels": {"app.kubernetes.io/name": "skerry", "app.kubernetes.io/component": "kafka"},
}


class TopicsWithLogins(Topics):
    """The Secret is the only record of a password, so a new operator keeps using the one it finds there."""

    inspection_interval = 10

    def __init__(self, environ: Mapping[str, str], kube: Kube, buffer: Buffer, *, shared: bool) -> None:
        """`shared` hands every block the operator's own login instead."""
        # In an outage each call holds a thread for seconds, and blocks with no queues must not wait for those.
        super().__init__(environ, ThreadPoolExecutor(_THREADS, "skerry-kafka"))
        self._kube, self._buffer, self._shared = kube, buffer, shared
        self._logins: dict[str, tuple[int, asyncio.Task[None]]] = {}
        """The run, and the task that creates its login. This and the next three are keyed by topic prefix."""
        self._uninspected: dict[str, asyncio.Event] = {}
        """Set once an inherited login has been inspected. Recreating it sooner would hide that Kafka had lost it."""
        self._users: dict[str, str] = {}
        self._removals: dict[str, asyncio.Task[None]] = {}
        self._assigning = asyncio.Lock()

    @cached_property
    def _ids(self) -> TopicIds:
        return TopicIds(self._buffer, self._broker)

    async def prepare(self, block: Submission, engine: EngineConfig) -> dict[str, str]:
        await asyncio.gather(super().prepare(block, engine), asyncio.shield(self._login(block)))
        for name, link in engine.queues.items():
            if link.replays_global and await self._in_thread(partial(self._ids.has_lost_messages, link)):
                remedy = "rerun the block" if link.since else f"`skerry queue delete {name}`, and put them again"
                raise MessagesLost(f"Kafka lost messages of the global queue {name!r} that this stage reads; {remedy}")
        if engine.journal is None:
            return {}
        folder, topic = RunNames.of(block).block_folder, f"{engine.journal}{engine.run}"
        present = await asyncio.shield(self._in_order(topic, partial(self._ids.create_journal, topic)))
        return {JOURNAL_ID_VARIABLE: await self._in_thread(partial(self._ids.first_journal_id, folder, topic, present))}

    def _create(self, link: QueueLink) -> None:
        if link.is_global:
            self._ids.create_global(link)
        else:
            super()._create(link)

    async def record_global_queues(self) -> None:
        """Records losses early, since every run that began before the record must assume that it is affected."""
        with suppress(BrokerUnavailable, QueueError):
            await self._in_thread(self._ids.refresh)

    def inherit(self, block: Submission, links: Iterable[QueueLink]) -> None:
        """Its topics are never made again: an empty one of the same name would be mistaken for the lost one."""
        prefix = RunNames.of(block).topics
        self._uninspected.setdefault(prefix, asyncio.Event())
        made: asyncio.Future[None] = asyncio.Future()
        made.set_result(None)
        for link in links:
            self._creations.setdefault(link.topic, made)

    async def inspect(self, block: Submission, links: Iterable[QueueLink]) -> QueuesLost | None:
        prefix = RunNames.of(block).topics
        run, login = self._logins.get(prefix, (None, None))
        has_login = prefix in self._uninspected or (run == block.run and _has_succeeded(login))
        held = await read_secret(self._kube, login_secret(block)) if has_login else {}
        made = [link for link in links if link.is_global or _has_succeeded(self._creations.get(link.topic))]
        loss = await self._in_thread(partial(self._find_loss, block, made, held))
        if loss is None:
            self._end_inspection(prefix)
            self._login(block)
        return loss

    def renew(self, block: Submission) -> None:
        prefix = RunNames.of(block).topics
        if prefix in self._logins:
            self._logins[prefix] = 0, self._logins[prefix][1]  # no run has this number
        self._end_inspection(prefix)

    def _end_inspection(self, prefix: str) -> None:
        if inspected := self._uninspected.pop(prefix, None):
            inspected.set()

    async def remove(self, names: RunNames) -> None:
        """Kubernetes removes the Secret, with its owner. What Kafka does not remove soon is noted, and tried later."""
        await self.sweep()
        removal = self._removal(names.topics)
        await asyncio.wait([removal], timeout=REMOVAL_TIMEOUT)
        if not _has_succeeded(removal):
            _log.warning("%s: its topics and its user are left in Kafka for now", names.block)
            with suppress(ApiError):  # a namespace that is being deleted takes no new Secret
                await change_secret(self._kube, _LEFTOVERS_METADATA, lambda held: held | {names.topics: names.block})
            if _has_succeeded(removal):  # meanwhile
                await self._clear_leftover(names.topics)

    async def sweep(self) -> None:
        """Resumes the removals that were left unfinished."""
        for prefix in await read_secret(self._kube, LEFTOVERS):
            self._removal(prefix)

    def _removal(self, prefix: str) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            del self._removals[prefix]
            if not task.cancelled() and task.exception():
                _log.warning("the topics %s*, or their user, could not be removed: %s", prefix, task.exception())

        if prefix not in self._removals:
            self._removals[prefix] = asyncio.create_task(self._remove(prefix))
            self._removals[prefix].add_done_callback(ended)
        return self._removals[prefix]

    async def _remove(self, prefix: str) -> None:
        self._end_inspection(prefix)
        if prefix in self._logins:
            await asyncio.wait([self._logins[prefix][1]])  # or it could give rights after this has taken them
            self._logins.pop(prefix, None)
        if not self._shared:
            try:
                await self._with_retries(lambda: revoke_user(Clients(self._environ), prefix))
            except CannotRestrictUsers as fault:
                _log.warning("the Kafka user for %s*, if it was ever made, is left: %s", prefix, fault)
        self._users.pop(prefix, None)
        await self._forget(prefix)
        await self._clear_leftover(prefix)

    async def _clear_leftover(self, prefix: str) -> None:
        await change_secret(
            self._kube, _LEFTOVERS_METADATA, lambda held: {k: v for k, v in held.items() if k != prefix}
        )

    def _find_loss(self, block: Submission, made: list[QueueLink], held: dict[str, str]) -> QueuesLost | None:
        """`held` is the login that engines have been given, if any has."""
        missing = {link.topic for link in made} - set(self._broker.topics())
        if global_links := [link for link in made if link.is_global]:
            self._ids.refresh()
            missing |= {link.topic for link in global_links if self._ids.has_lost_messages(link)}
        is_stale, is_wiped = bool(held) and held != self._variables(held.get(_USERNAME), held.get(_PASSWORD)), False
        if held and not self._shared and held.get(_USERNAME) != self._environ.get(_USERNAME):
            clients, access = Clients(self._environ), _access_of(block)
            if not can_log_in(clients, held.get(_USERNAME, ""), held.get(_PASSWORD, ""), access):
                # Others may have made its global queues anew by now, but nobody else gives it rights.
                is_stale, is_wiped = True, not users_of(clients, access.own)
                missing |= access.reads | access.writes if is_wiped else set()
        return QueuesLost(frozenset(missing), login=is_stale, journals=is_wiped) if missing or is_stale else None

    def _login(self, block: Submission) -> asyncio.Task[None]:
        prefix = RunNames.of(block).topics
        run, login = self._logins.get(prefix, (None, None))
        if login is None or run != block.run or (login.done() and login.exception()):
            login = asyncio.create_task(self._make_login(block, login, self._uninspected.get(prefix)))
            self._logins[prefix] = block.run, login
        return login

    async def _make_login(
        self, block: Submission, earlier: asyncio.Task[None] | None, inspected: asyncio.Event | None
    ) -> None:
        if earlier:
            await asyncio.wait([earlier])
        if inspected:
            await inspected.wait()
        try:
            if self._shared:
                await self._update_secret(block, None)
            else:
                await self._backoff.retry(lambda: self._try_own_login(block))
        except ApiError as error:
            raise QueueError(f"the Secret {login_secret(block)} was refused: {error}") from None
        except CannotRestrictUsers as fault:
            raise QueueError(f"each block needs a Kafka user of its own, but {fault}; {_ADVICE}") from None

    async def _try_own_login(self, block: Submission) -> None:
        """After an outage all of it is done again, since Kafka may have come back empty."""
        clients, access = Clients(self._environ), _access_of(block)
        former = (await read_secret(self._kube, login_secret(block))).get(_USERNAME)
        async with self._assigning:
            user = await self._with_retries(partial(assign_user, clients, access, former, set(self._users.values())))
            self._users[access.own] = user
        password = (await self._update_secret(block, user))[_PASSWORD]
        await self._try_in_thread(partial(enable_login, clients, user, password, access))

    async def _update_secret(self, block: Submission, user: str | None) -> dict[str, str]:
        """Updates the Secret and returns its data. The password is kept, since running engines may hold it."""

        def up_to_date(held: dict[str, str]) -> dict[str, str]:
            return self._variables(user, held.get(_PASSWORD) if held.get(_USERNAME) == user else secrets.token_hex(24))

        return await change_secret(self._kube, owned_metadata(login_secret(block), block), up_to_date)

    def _variables(self, user: str | None, password: str | None) -> dict[str, str]:
        variables = {key: self._environ[key] for key in VARIABLES if self._environ.get(key)}
        if user and password and not self._shared:
            variables |= login_variables(user, password, block_mechanism(Clients(self._environ)))
        return variables


def _has_succeeded(task: asyncio.Future[None] | None) -> bool:
    return task is not None and task.done() and not task.cancelled() and task.exception() is None


def _access_of(block: Submission) -> TopicAccess:
    plan = compile_block(block.name, block.spec)
    programs = [step.program for step in plan.root.walk()]
    topics = {name: GLOBAL_TOPICS + name for name, queue in plan.spec.queues.items() if queue.global_}
    return TopicAccess(
        RunNames.of(block).topics,
        reads=frozenset(topics[name] for each in programs for name in each.subscribes if name in topics),
        writes=frozenset(topics[name] for each in programs for name in each.publishes if name in topics),
    )
