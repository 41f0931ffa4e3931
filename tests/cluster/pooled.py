"""The Python stages of the cluster tests of pools."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path


def split(ctx, count):
    for index in range(count):
        (ctx.outputs["parts"] / str(index)).mkdir()
        (ctx.outputs["parts"] / f"{index}/text").write_text(f"part {index}")


def copy(ctx):
    text = ctx.inputs["part"] / "text"
    for harm in (lambda: text.chmod(0o666), text.unlink, (ctx.inputs["part"] / "new").touch):
        with suppress(OSError):
            harm()
            raise AssertionError("the input could be changed")
    assert [path.read_text() for path in Path("/island").rglob("text")] == [f"part {ctx.index}"]
    assert not any(ctx.scratch.iterdir()) and ctx.scratch.resolve().parent == Path("/island/scratch")
    (ctx.scratch / "text").touch()
    print("this is", ctx.index)
    if (ctx.index, ctx.attempt) == (3, 1):
        os.abort()
    (ctx.outputs["data"] / "text").write_text(text.read_text())
    return socket.gethostname()


def overeat(ctx):
    if ctx.index == 1:
        subprocess.run(["python", "-c", "b'x' * 250_000_000"], check=False)
    return ctx.attempt


def hold(ctx, held):
    """The first attempts at these items wait until their pod has a file."""
    (ctx.outputs["data"] / "attempt").write_text(str(ctx.attempt))
    print("started")
    ctx.progress(1, 2)
    while ctx.index in held and ctx.attempt == 1 and not Path("/tmp/go").exists():
        time.sleep(0.05)
    return socket.gethostname()
