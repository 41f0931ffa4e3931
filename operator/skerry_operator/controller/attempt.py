"""Carries out one launch: prepares the island, runs the engine, and returns its exit status."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

from skerry_buffer import BufferFault, imports
from skerry_buffer.integrity import Published
from skerry_buffer.islands import Mount
from skerry_buffer.storage import Storage
from skerry_config_db import keys
from skerry_engines.config import encode_config
from skerry_engines.encryption import ENCRYPTED, KEY_VARIABLE, MARK, Cipher
from skerry_engines.kinds import private_files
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
from skerry_operator.controller.exit_status import collect_exit
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.thread_limits import thread_limits
from skerry_operator.controller.topics import Topics
from skerry_operator.core.effects import Launch
from skerry_operator.core.names import RunNames
from skerry_operator.core.work import DELIVER, FETCH
from skerry_operator.launchers.gang import Gang
from skerry_operator.launchers.launcher import STOP_GRACE, CannotStart, Job, Launcher, MemberExit, exited
from skerry_operator.launchers.pools import Pools
from skerry_operator.launchers.reports import Reports

_FINISH_GRACE = 30  # seconds
_KEY_LOST = (
    "its password was encrypted with a key that is no longer here; put that key back, or give the password again"
)


class Attempt:
    def __init__(
        self,
        record_store: RecordStore,
        storage: Storage,
        launcher: Launcher,
        pools: Pools,
        topics: Topics,
        reports: Reports,
        start_deadline: float,
        submission: Submission,
        launch: Launch,
        changed: Callable[["Attempt"], None],
    ) -> None:
        self.launch = launch
        self.running = False
        self.waits: tuple[str, str] | None = None
        self._record_store, self._storage, self._launcher = record_store, storage, launcher
        self._topics, self._reports, self._start_deadline = topics, reports, start_deadline
        self._submission, self._changed = submission, changed
        self._run_member = pools.run if launch.engine.pooled else launcher.run
        self.addresses: dict[str, str] = {}
        self.report = Report()
        self.inputs_to_check: dict[str, list[Published]] = {}
        self.damage: str | None = None
        """How one of those differs from its seal."""
        self._queue_variables: dict[str, str] = {}
        self._stopped = False
        self._grace = STOP_GRACE
        self._config = b""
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
                self._storage.signal(self.launch.island, FINISH_FILE)
        self._interrupt()

    async def run(self) -> Exit:
        restarted = self.launch.adopt and await self._machine_has_restarted()
        exit = await self._run()
        if not restarted:
            return exit
        # However it ended, what it wrote may not have reached the disk.
        with suppress(OSError):
            await self._storage.drop_unflushed_kept_files(self.launch.island)
        return Exit(cause="Lost", message="the machine that holds the buffer has restarted")

    async def _run(self) -> Exit:
        storage, engine, island = self._storage, self.launch.engine, self.launch.island
        if not self.launch.adopt:
            engine, island = await self._stored_configs()
        try:
            if not self.launch.adopt and engine.python != DELIVER and ENCRYPTED.search(engine.model_dump_json()):
                raise CannotStart(_KEY_LOST)
            if engine.python == FETCH and (path := imports.local_path(str(engine.arguments["url"]))) is not None:
                return await self._import(path, island)
            if engine.ports:
                engine = await self._with_ports_open(engine)
            if self.launch.adopt:
                # Only a worker can start again, and that does not run the command, so its globs can stay.
                engine, mounts = _with_matches(engine, {}), (await storage.adopt_island(island)).mounts
            elif await self._have_topics(engine):
                engine, mounts = await self._prepare_island(island, engine)
            else:
                return Exit(cause="CannotStart", message=self._topics.outage or "waits for Kafka", passing=True)
        except (BufferFault, CannotStart) as fault:
            return Exit(cause="CannotStart", message=str(fault))
        except OSError as error:
            return Exit(cause="CannotStart", message=f"its island could not be made: {error}")
        job = Job(self._submission, engine, island, mounts, self.launch.logs, await self._environment(engine))
        if self._stopped and not self.launch.adopt:
            return Exit(cause="CannotStart", message="it was stopped before it started")
        exit = await collect_exit(storage, island, await self._run_gang(job))
        if engine.python or engine.queues:
            exit = await self._with_final_counters(exit, engine, island)
        if engine.python == DELIVER:
            return await catalogue.receive(storage, island, RunNames.of(self._submission), engine, exit)
        if self.inputs_to_check and not self.launch.adopt:
            read = {each.name.removeprefix("in/"): each.source for each in mounts}
            self.damage = await storage.changed_input(read, self.inputs_to_check)
        return exit.model_copy(update={"cause": "Error", "message": self.damage}) if self.damage else exit

    async def _prepare_island(self, island: IslandConfig, engine: EngineConfig) -> tuple[EngineConfig, list[Mount]]:
        storage, delivers = self._storage, engine.python == DELIVER
        globs = [word.glob for word in engine.command or () if not isinstance(word, str)]
        inputs, mounts, matches = await storage.prepare_island(
            island, globs, fresh=self.launch.fresh_island, views=not engine.pooled, read_only=not delivers
        )
        engine = _with_matches(engine, matches).model_copy(update={"inputs": list(inputs)})
        files = {CONFIG_FILE: self._encode(engine)}
        files |= {f"{PRIVATE_FOLDER}/{name}": content for name, content in private_files(engine).items()}
        if delivers:
            if damage := await storage.changed_input(island.inputs, self.inputs_to_check):
                raise BufferFault(f"{damage}; rerun the block to make it again")
            ((name, folder),) = island.inputs.items()
            files[SEALED_FILE] = await storage.sealed_files(folder, self.inputs_to_check[name])
        await storage.write_private(island, files)
        return engine, mounts

    async def _with_final_counters(self, exit: Exit, engine: EngineConfig, island: IslandConfig) -> Exit:
        """The last report may be old or lost, and a killed attempt leaves no outcome."""
        if engine.kind == "mpi" and exit.counters and not exit.cause:  # rank 0 has added the others' counts to its own
            return exit
        # On a network file system, the island's files may lag behind what the engine said.
        reported, stored = exit.counters or self.report.counters, await self._storage.counters(island)
        counters = reported | {name: max(amount, reported.get(name, amount)) for name, amount in stored.items()}
        return exit.model_copy(update={"counters": counters})

    async def _machine_has_restarted(self) -> bool:
        key = keys.island_config(self._submission.name, self.launch.engine.instance)
        launched = await self._record_store.get(key, IslandConfig)
        return launched is not None and launched.boot not in (None, self._storage.boot)

    async def _stored_configs(self) -> tuple[EngineConfig, IslandConfig]:
        record_store, block, instance = self._record_store, self._submission.name, self.launch.engine.instance
        engine, island = await asyncio.gather(
            record_store.get(keys.engine_config(block, instance), EngineConfig),
            record_store.get(keys.island_config(block, instance), IslandConfig),
        )
        assert engine and island and engine.name == self.launch.engine.name
        return engine, island

    async def _import(self, path: str, island: IslandConfig) -> Exit:
        """A local path needs no engine."""
        if self.launch.adopt:
            return Exit(cause="Lost", message="staging was cut off")
        stopped = threading.Event()
        self._interrupt = stopped.set
        digest = await self._storage.import_path(island, path, self._submission, stopped)
        exit = await collect_exit(self._storage, island, exited(0))
        return exit.model_copy(update={"result": {"digest": digest}})

    async def _with_ports_open(self, engine: EngineConfig) -> EngineConfig:
        service = RunNames.of(self._submission).service(engine.instance)
        host, ports = await self._launcher.open_ports(service, engine, self._submission)
        self.addresses = {name: f"{f'[{host}]' if ':' in host else host}:{port.number}" for name, port in ports.items()}
        return engine.model_copy(update={"ports": ports})

    async def _have_topics(self, engine: EngineConfig) -> bool:
        if not engine.needs_queues:
            return True
        topics, loop = self._topics, asyncio.get_running_loop()
        preparing = loop.create_task(topics.prepare(self._submission, engine))
        deadline = loop.time() + self._start_deadline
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
        return self._record_store.cipher.derive_key(f"block {self._submission.uid}")

    def _encode(self, engine: EngineConfig) -> bytes:
        known = self._record_store.secrets_of(RunNames.of(self._submission).folder)
        self._config = encode_config(engine, Cipher(self._block_key), known)
        return self._config

    async def _environment(self, engine: EngineConfig) -> dict[str, str]:
        env = thread_limits(engine, os.environ if self._launcher.shares_host else ()) | engine.env
        env |= self._queue_variables
        env |= {"SKERRY_BLOCK": engine.block, "SKERRY_STAGE": engine.stage, "SKERRY_ATTEMPT": str(engine.attempt)}
        env |= {
            f"SKERRY_PORT_{name.upper().replace('-', '_')}": str(port.number) for name, port in engine.ports.items()
        }
        # A pool's later items may have secrets.
        if engine.pooled or (engine.python and MARK.encode() in (self._config or self._encode(engine))):
            env[KEY_VARIABLE] = self._block_key()
        if engine.index is not None:
            env["SKERRY_INDEX"] = str(engine.index)
        return env | (await self._reports.environment(engine.name) if engine.python or engine.queues else {})

    async def _run_gang(self, job: Job) -> MemberExit:
        def changed() -> None:
            waits = next((handle.waits for handle in gang.handles if handle.waits), None)
            self._report(running=all(handle.running for handle in gang.handles), waits=waits)

        drain = partial(self._storage.signal, job.island, DRAIN_FILE)
        gang = Gang(
            self._launcher,
            self._run_member,
            job,
            self.launch.machines,
            adopt=self.launch.adopt,
            changed=changed,
            drain=drain,
        )
        self._interrupt = lambda: gang.stop(self._grace)
        if self._stopped:
            self._interrupt()
        return await gang.run()

    def _report(self, *, running: bool, waits: tuple[str, str] | None) -> None:
        self.running, self.waits = running, waits
        self._changed(self)


def _with_matches(engine: EngineConfig, matches: dict[str, list[str]]) -> EngineConfig:
    words = ([each] if isinstance(each, str) else matches.get(each.glob, [each.glob]) for each in engine.command or ())
    return engine.model_copy(update={"command": engine.command and list(chain.from_iterable(words))})
