"""Carries out one launch: prepares the island, runs the engine, and returns its exit status."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from skerry_buffer import BufferFault, imports
from skerry_buffer.globs import expand
from skerry_buffer.islands import Island, Mount
from skerry_config_db import keys
from skerry_engines.encryption import ENCRYPTED, KEY_VARIABLE, Cipher, dump
from skerry_engines.kinds import private_files
from skerry_engines.scrubbing import encrypt_secrets, secrets_in
from skerry_engines.supervisor.notes import DRAIN_FILE
from skerry_model.engine import (
    CONFIG_FILE,
    FINISH_FILE,
    PRIVATE_FOLDER,
    SEALED_FILE,
    EngineConfig,
    IslandConfig,
    Report,
)
from skerry_model.events import Exit, Submission
from skerry_operator.controller import catalogue
from skerry_operator.controller.exit_status import examine
from skerry_operator.controller.final_counters import with_final_counters
from skerry_operator.controller.integrity import changed_input, sealed_files
from skerry_operator.controller.record_store import encode
from skerry_operator.controller.site import Site
from skerry_operator.controller.thread_limits import thread_limits
from skerry_operator.core.effects import Launch
from skerry_operator.core.names import RunNames
from skerry_operator.core.outputs import Published
from skerry_operator.core.work import DELIVER, FETCH
from skerry_operator.launchers.gang import Gang
from skerry_operator.launchers.launcher import STOP_GRACE, CannotStart, Ending, Job, Runner, exited
from skerry_operator.launchers.threads import in_thread

_FINISH_GRACE = 30  # seconds
_KEY_LOST = (
    "its password was encrypted with a key that is no longer here; put that key back, or give the password again"
)


class Attempt:
    def __init__(
        self, site: Site, submission: Submission, launch: Launch, changed: Callable[["Attempt"], None], pools: Runner
    ) -> None:
        self.launch = launch
        self.running = False
        self.waits: tuple[str, str] | None = None
        self._site, self._submission, self._changed = site, submission, changed
        self._runner = pools if launch.engine.pooled else site.launcher
        self.addresses: dict[str, str] = {}
        self.report = Report()
        self.inputs_to_check: dict[str, list[Published]] = {}
        self.damage: str | None = None
        """How one of those differs from its seal."""
        self._queue_variables: dict[str, str] = {}
        self._stopped = False
        self._grace = STOP_GRACE
        self._interrupt: Callable[[], object] = lambda: None

    @property
    def is_ready(self) -> bool:
        """A Python stage reports when it listens. A command counts as ready once it runs."""
        return bool(self.addresses) and self.running and (self.report.ready or not self.launch.engine.python)

    def stop(self, *, graceful: bool = False) -> None:
        self._stopped = True
        if graceful:
            self._grace = _FINISH_GRACE
            with suppress(OSError):
                Island(self._site.buffer, self.launch.island).write_private(FINISH_FILE, b"")
        self._interrupt()

    async def run(self) -> Exit:
        restarted = self.launch.adopt and await self._machine_has_restarted()
        exit = await self._run()
        if not restarted:
            return exit
        # However it ended, what it wrote may not have reached the disk.
        with suppress(OSError):
            await in_thread(Island(self._site.buffer, self.launch.island).drop_empty_kept_files)
        return Exit(cause="Lost", message="the machine that holds the buffer has restarted")

    async def _run(self) -> Exit:
        engine, config = self.launch.engine, self.launch.island
        if not self.launch.adopt:
            engine, config = await self._stored_configs()
        island = Island(self._site.buffer, config)
        try:
            if not self.launch.adopt and engine.python != DELIVER and ENCRYPTED.search(engine.model_dump_json()):
                raise CannotStart(_KEY_LOST)
            if engine.python == FETCH and (path := imports.local_path(str(engine.arguments["url"]))) is not None:
                return await self._import(path, island)
            if engine.ports:
                engine = await self._with_ports_open(engine)
            if self.launch.adopt:
                engine, mounts = await asyncio.to_thread(_as_laid, island, engine)
            elif await self._have_topics(engine):
                prepare = partial(
                    _prepare_island, island, engine, Cipher(self._block_key), fresh=self.launch.fresh_island
                )
                has_globs = not all(isinstance(word, str) for word in engine.command or ())
                is_brief = partial(island.is_quickly_laid, has_globs=has_globs)
                engine, mounts = await self._site.in_buffer(prepare, is_brief=is_brief)
                if engine.python == DELIVER:
                    await in_thread(partial(self._list_product, island))
            else:
                return Exit(cause="CannotStart", message=self._site.topics.outage or "waits for Kafka", passing=True)
        except (BufferFault, CannotStart) as fault:
            return Exit(cause="CannotStart", message=str(fault))
        except OSError as error:
            return Exit(cause="CannotStart", message=f"its island could not be made: {error}")
        job = Job(self._submission, engine, config, mounts, self.launch.logs, await self._environment(engine))
        if self._stopped and not self.launch.adopt:
            return Exit(cause="CannotStart", message="it was stopped before it started")
        ending = await self._run_gang(job)
        exit = await self._site.in_buffer(partial(examine, island, ending), is_brief=island.is_quickly_examined)
        if engine.python or engine.queues:
            count = partial(with_final_counters, exit, engine, island.path, self.report)
            exit = await self._site.in_buffer(count, is_brief=lambda: True)
        if engine.python == DELIVER:
            return await in_thread(partial(catalogue.receive, island, self._submission, engine, exit))
        if self.inputs_to_check and not self.launch.adopt:
            read = {each.name.removeprefix("in/"): each.source for each in mounts}
            self.damage = await in_thread(partial(self._changed_input, read))
        return exit.model_copy(update={"cause": "Error", "message": self.damage}) if self.damage else exit

    def _changed_input(self, folders: dict[str, str]) -> str | None:
        return changed_input(self._site.buffer, folders, self.inputs_to_check)

    def _list_product(self, island: Island) -> None:
        if damage := self._changed_input(island.config.inputs):
            raise BufferFault(f"{damage}; rerun the block to make it again")
        ((name, folder),) = island.config.inputs.items()
        island.write_private(SEALED_FILE, sealed_files(island.buffer, folder, self.inputs_to_check[name]))

    async def _machine_has_restarted(self) -> bool:
        key = keys.island_config(self._submission.name, self.launch.engine.instance)
        launched = await self._site.record_store.get(key, IslandConfig)
        return launched is not None and launched.boot not in (None, self._site.buffer.boot)

    async def _stored_configs(self) -> tuple[EngineConfig, IslandConfig]:
        record_store, block, instance = self._site.record_store, self._submission.name, self.launch.engine.instance
        engine, island = await asyncio.gather(
            record_store.get(keys.engine_config(block, instance), EngineConfig),
            record_store.get(keys.island_config(block, instance), IslandConfig),
        )
        assert engine and island and engine.name == self.launch.engine.name
        return engine, island

    async def _import(self, path: str, island: Island) -> Exit:
        """A local path needs no engine."""
        if self.launch.adopt:
            return Exit(cause="Lost", message="staging was cut off")
        buffer, intake = self._site.buffer, imports.Intake(self._site.buffer)

        def bring() -> Exit:
            source = imports.find(buffer, imports.redirected(path, self._submission.paths), self._submission.folder)
            island.lay({}, fresh=True)
            try:
                digest = intake.bring(source, island.path / "out" / "data")
            except OSError as error:
                raise CannotStart(str(error)) from None
            return examine(island, exited(0)).model_copy(update={"result": {"digest": digest}})

        self._interrupt = intake.abandoned.set
        return await in_thread(bring, hurry=intake.abandoned.set)

    async def _with_ports_open(self, engine: EngineConfig) -> EngineConfig:
        service = RunNames.of(self._submission).service(engine.instance)
        host, ports = await self._site.launcher.open_ports(service, engine, self._submission)
        self.addresses = {name: f"{f'[{host}]' if ':' in host else host}:{port.number}" for name, port in ports.items()}
        return engine.model_copy(update={"ports": ports})

    async def _have_topics(self, engine: EngineConfig) -> bool:
        if not engine.needs_queues:
            return True
        topics, loop = self._site.topics, asyncio.get_running_loop()
        preparing = loop.create_task(topics.prepare(self._submission, engine))
        deadline = loop.time() + self._site.start_deadline
        try:
            while not (await asyncio.wait([preparing], timeout=0.5))[0]:
                if self._stopped or loop.time() > deadline:
                    return False
                self._report(running=False, waits=("WaitingForQueues", topics.outage or "its queues are being made"))
        finally:
            preparing.cancel()
        if fault := preparing.exception():
            raise CannotStart(f"its queues are not usable: {fault}")
        self._queue_variables = preparing.result()
        return True

    def _block_key(self) -> str:
        """Encrypts its engines' configuration. It cannot decrypt records, or another block's data."""
        return self._site.record_store.cipher.derive_key(f"block {self._submission.uid}")

    async def _environment(self, engine: EngineConfig) -> dict[str, str]:
        env = thread_limits(engine, os.environ if self._site.launcher.local else ()) | engine.env
        env |= self._queue_variables
        env |= {"SKERRY_BLOCK": engine.block, "SKERRY_STAGE": engine.stage, "SKERRY_ATTEMPT": str(engine.attempt)}
        env |= {
            f"SKERRY_PORT_{name.upper().replace('-', '_')}": str(port.number) for name, port in engine.ports.items()
        }
        if engine.pooled or (engine.python and secrets_in(encode(engine))):  # a pool's later items may have some
            env[KEY_VARIABLE] = self._block_key()
        if engine.index is not None:
            env["SKERRY_INDEX"] = str(engine.index)
        return env | (await self._site.reports.environment(engine.name) if engine.python or engine.queues else {})

    async def _run_gang(self, job: Job) -> Ending:
        def changed() -> None:
            waits = next((handle.waits for handle in gang.handles if handle.waits), None)
            self._report(running=all(handle.running for handle in gang.handles), waits=waits)

        drain = partial(Island(self._site.buffer, job.island).write_private, DRAIN_FILE, b"")
        gang = Gang(self._runner, job, self.launch.machines, adopt=self.launch.adopt, changed=changed, drain=drain)
        self._interrupt = lambda: gang.stop(self._grace)
        if self._stopped:
            self._interrupt()
        return await gang.run()

    def _report(self, *, running: bool, waits: tuple[str, str] | None) -> None:
        self.running, self.waits = running, waits
        self._changed(self)


def _prepare_island(
    island: Island, engine: EngineConfig, cipher: Cipher, *, fresh: bool
) -> tuple[EngineConfig, list[Mount]]:
    inputs = island.inputs()
    island.lay(inputs, fresh=fresh, views=not engine.pooled, read_only=engine.python != DELIVER)
    folders = {f"in/{name}": island.buffer.root / folder for name, folder in inputs.items()}
    folders |= {f"out/{name}": island.path / "out" / name for name in engine.outputs}
    command = engine.command and [
        word for each in engine.command for word in ([each] if isinstance(each, str) else expand(each.glob, folders))
    ]
    engine = engine.model_copy(update={"inputs": list(inputs), "command": command})
    island.write_private(CONFIG_FILE, _for_island(engine, cipher))
    for name, content in private_files(engine).items():
        island.write_private(f"{PRIVATE_FOLDER}/{name}", content)
    return engine, island.mounts(inputs)


def _for_island(engine: EngineConfig, cipher: Cipher) -> bytes:
    if not secrets_in(config := encode(engine)):
        return config
    fields = json.loads(encrypt_secrets(config, cipher.encrypt))
    if fields["arguments"] != engine.arguments:  # as a whole, which an image with an older Skerry refuses
        fields["arguments"] = cipher.encrypt(engine.arguments)
    return dump(fields)


def _as_laid(island: Island, engine: EngineConfig) -> tuple[EngineConfig, list[Mount]]:
    """What is needed to follow an engine that was launched before. Of its members, only a worker can start again."""
    command = engine.command and [each if isinstance(each, str) else each.glob for each in engine.command]
    return engine.model_copy(update={"command": command}), island.mounts(island.inputs())
