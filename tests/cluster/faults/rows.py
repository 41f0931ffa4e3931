"""Stages that write rows slowly, and on SIGTERM return as if all were well. So a truncated result would show."""

import itertools
import signal
import time


def _slowly(ctx, numbers, hold):
    """With `hold`, the first attempt stays at its middle row until it is terminated or let go."""
    stopped, numbers = [], list(numbers)
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    for number in numbers:
        if hold and ctx.attempt == 1 and number == numbers[len(numbers) // 2]:
            (ctx.scratch / "halfway").touch()
            while not (stopped or (ctx.scratch / "go").exists()):
                time.sleep(0.1)
        if stopped:
            return
        yield number
        time.sleep(0.1)


def _store(ctx, tag, numbers):
    with (ctx.outputs["x"] / "rows").open("a", buffering=1) as file:
        file.writelines(f"{tag} {number}\n" for number in numbers)


def write(ctx, tag, count, hold):
    _store(ctx, tag, _slowly(ctx, range(count), hold))


def on_ranks(ctx, tag, count, hold):
    own = list(_slowly(ctx, range(ctx.comm.rank, count, ctx.comm.size), hold))
    if shares := ctx.comm.gather(own):
        _store(ctx, tag, sorted(itertools.chain(*shares)))


def on_workers(ctx, tag, count, hold):
    scattered = ctx.dask.scatter(list(range(count)), hash=False)  # which no other worker could compute again
    _store(ctx, tag, (ctx.dask.submit(abs, scattered[n]).result(120) for n in _slowly(ctx, range(count), hold)))


def through_cache(ctx, tag, count, hold):
    for number in _slowly(ctx, range(count), hold):
        ctx.cache.rpush("numbers", ctx.dask.submit(abs, -number).result())
    _store(ctx, tag, map(int, ctx.cache.lrange("numbers", 0, -1)))


def publish(ctx, tag, count, hold):
    for number in _slowly(ctx, range(count), hold):
        ctx.queue("q").put(number)


def subscribe(ctx, tag, count, hold):
    stopped = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    _store(ctx, tag, (message.value for message in itertools.takewhile(lambda _: not stopped, ctx.queue("q"))))


def receive(ctx, tag, count, hold):
    """Goes on from the rows that were kept, and then waits for the finish."""
    finishing, rows = ctx.finishing, ctx.outputs["x"] / "rows"
    ctx.ready()
    for number in itertools.count(len(rows.read_text().splitlines()) if rows.exists() else 0):
        _store(ctx, tag, [number] if number < count else [])
        ctx.progress(number)
        if finishing.wait(0.1 if number < count else 1):
            return
