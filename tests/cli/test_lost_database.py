"""A block's records are taken from the buffer, wherever its history there breaks off."""

import shutil

from skerry_buffer.layout import IslandId, KeptId
from skerry_buffer.rescue import rescue_unrecorded
from skerry_config_db import Delete, keys
from skerry_model.status import BlockStatus
from skerry_operator.controller.journal import Journal
from skerry_operator.controller.recovery import recover_run, runs_named
from skerry_operator.core.names import RunNames
from skerry_operator.local.laptop import Laptop

SPEC = """
    queues: {q: {}}
    stages:
    - {name: send, python: "stages:send", publishes: [q]}
    - {name: take, python: "stages:take", subscribes: [q]}
    - name: observe
      forEach: range(2)
      command: [cp, in/x/block.yaml, out/raw]
      inputs: {x: {url: block.yaml}}
      outputs: {raw: {keep: true, product: true}}
    - {name: again, loop: {maxIterations: 2}, stages: [{name: step, command: ["true"]}]}
"""
STAGES = """
    def send(ctx): pass
    def take(ctx): pass
"""


async def test_a_run_is_as_it_was_if_its_end_is_in_the_buffer_and_otherwise_has_failed(project):
    project.write("stages.py", STAGES)
    project.run(SPEC)
    async with Laptop(project / ".skerry") as laptop:
        record_store, lease = laptop.record_store, await laptop.record_store.store.acquire("demo", "test", wait=False)
        before = await record_store.get(keys.status("demo"), BlockStatus)
        catalogue = [(each.key, each.value) for each in await record_store.store.list(keys.CATALOGUE)]
        (run,) = runs_named(record_store, "demo")
        names = RunNames.of(run)
        history = record_store.buffer.root / names.folder / "history/000000.jsonl"
        commits = history.read_bytes().splitlines(keepends=True)

        async def recovered(length):
            history.write_bytes(b"".join(commits[:length]))
            await record_store.commit(
                [Delete(each, prefix=True) for each in [*keys.prefixes("demo"), keys.CATALOGUE]], lease
            )
            await recover_run(record_store, laptop.processing.storage, run, lease)
            assert await laptop.processing.submission("demo") == run
            assert await Journal(record_store, run).load() is None
            assert [(each.key, each.value) for each in await record_store.store.list(keys.CATALOGUE)] == catalogue
            return await record_store.get(keys.status("demo"), BlockStatus)

        assert await recovered(len(commits)) == before
        for length in range(1, len(commits)):
            project.write(
                f"{record_store.buffer.root}/{IslandId(names, 'observe.0', 1).path}/out/raw/{length}", "seen once"
            )
            status = await recovered(length)
            assert (status.phase, status.reason) == ("Failed", "HistoryLost")
            assert not {stage.phase for stage in status.stages.values()} & {"Running", "Pending"}
            safe = [*record_store.buffer.root.glob(f"{KeptId(names, 'observe.0', 'raw').path}*/[0-9]*")]
            safe += record_store.buffer.root.glob(f"{names.rescued}/run-1/observe.0@1.raw*/*")
            assert len(safe) == length

        shutil.rmtree(history.parent)
        project.write(f"{record_store.buffer.root}/{IslandId(names, 'any', 1).path}/out/thing/file", "of no known spec")
        assert runs_named(record_store, "demo") == []
        rescue_unrecorded(record_store.buffer, RunNames("demo", run.uid, 0))
        assert (record_store.buffer.root / names.rescued / "run-1~unrecorded/islands/any@1/out/thing/file").exists()


RECORDERS = """
    parameters: {mark: first}
    stages:
    - name: observe
      forEach: range(2)
      command: [sh, -c, 'echo $0 $SKERRY_INDEX >> out/raw/lines', "${{ parameters.mark }}"]
      outputs: {raw: {keep: true}}
    - {name: gather, command: [sh, -c, 'cat in/raw/*/lines | wc -l > result.json'], inputs: {raw: {from: observe.raw}}}
"""


async def test_a_rerun_after_the_loss_starts_with_the_keep_data_of_instances_that_ran_or_had_succeeded(project):
    project.run(RECORDERS)
    async with Laptop(project / ".skerry") as laptop:
        record_store, lease = laptop.record_store, await laptop.record_store.store.acquire("demo", "test", wait=False)
        (run,) = runs_named(record_store, "demo")
        names, buffer = RunNames.of(run), record_store.buffer
        history = buffer.root / names.folder / "history/000000.jsonl"
        history.write_bytes(history.read_bytes().splitlines(keepends=True)[0])
        buffer.move(
            f"{names.folder}/data/observe.raw/1", f"{IslandId(names, 'observe.1', 1).path}/out/raw"
        )  # as in mid-run
        await record_store.commit([Delete(each, prefix=True) for each in keys.prefixes("demo")], lease)
        await recover_run(record_store, laptop.processing.storage, run, lease)
    (status,) = project.json("rerun", "demo", "-p", "mark=second")
    assert status["stages"]["gather"]["result"] == 4
