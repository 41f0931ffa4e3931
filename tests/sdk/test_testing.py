import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from skerry.testing import EngineError, Keyed, run


def test_folders_queues_and_result(tmp_path):
    (tmp_path / "vis.txt").write_text("3")

    def solve(ctx, band):
        scale = int((ctx.inputs["vis"] / "vis.txt").read_text())
        assert not (ctx.inputs["vis"] / "vis.txt").stat().st_mode & 0o222
        for message in ctx.queue("solutions"):
            ctx.queue("gains").put(message.value * scale, key=message.key)
        Path("out/gains/stage").write_text(os.environ["SKERRY_STAGE"])
        ctx.progress(1, 2)
        return {"band": np.int32(band), "index": ctx.index}

    before = Path.cwd()
    done = run(
        solve,
        inputs={"vis": tmp_path / "vis.txt"},
        outputs=["gains"],
        queues={"solutions": [np.ones(2), Keyed(2, key="b")]},
        publishes=["gains", "untouched"],
        arguments={"band": 4},
        index=0,
    )

    assert done.result == {"band": 4, "index": 0}
    assert (done.outputs["gains"] / "stage").read_text() == "stage"
    assert [(np.sum(message.value), message.key) for message in done.published["gains"]] == [(6, None), (6, "b")]
    assert (done.published["untouched"], done.progress) == ([], [(1, 2)])
    assert Path.cwd() == before
    assert "SKERRY_STAGE" not in os.environ


def test_a_function_may_read_a_queue_that_it_publishes():
    def echo(ctx):
        queue = ctx.queue("ring")
        queue.put(queue.get().value + 1)
        queue.close()
        return [message.value for message in queue]

    done = run(echo, queues={"ring": [1]}, publishes=["ring"])
    assert done.result == [message.value for message in done.published["ring"]] == [2]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda ctx: ctx.outputs["gain"], "no output 'gain'. Its outputs are: gains, image. Did you mean 'gains'?"),
        (lambda ctx: ctx.inputs["vis"], "no input 'vis'. It has no inputs."),
        (lambda ctx: ctx.queue("works"), "Its queues are: work."),
        (lambda ctx: ctx.dask, "needs a Dask engine"),
        (lambda ctx: ctx.comm, "needs an MPI engine"),
        (lambda ctx: float("nan"), "result is nan"),
        (lambda ctx: (yield), "generator"),
        (lambda: None, "must take the Context"),
        (lambda ctx: None, "without reading the shared queue 'work'"),
        ("json:load_s", "Did you mean 'loads'?"),
    ],
)
def test_the_runtimes_rules_hold(function, message):
    with pytest.raises(EngineError, match=re.escape(message)):
        run(function, outputs=["image", "gains"], queues={"work": [1]}, shared=["work"])


def test_an_async_function_is_awaited():
    async def answer(ctx):
        return 42

    assert run(answer).result == 42


def test_dask_is_real_and_keeps_to_loopback():
    def spread(ctx):
        hosts = [worker["host"] for worker in ctx.dask.scheduler_info()["workers"].values()]
        return ctx.dask.submit(sum, [1, 2]).result(), hosts

    assert run(spread, engine="dask", workers=2).result == [3, ["127.0.0.1"] * 2]


def test_mpi_is_real_with_one_rank():
    # In a process of its own, since MPI cannot be shut down and started again.
    script = "from skerry.testing import run; print(run(lambda ctx: ctx.comm.allgather(5), engine='mpi').result)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[5]\n"


def test_the_manuals_example_passes(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/engines.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(code)
    script = "import pathlib, test_gains; test_gains.test_solve(pathlib.Path.cwd())"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
