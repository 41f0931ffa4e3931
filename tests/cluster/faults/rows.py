"""Stages that write rows slowly, and on SIGTERM return as if all were well. So a truncated result would show."""

import itertools
import signal
import time


def _note_work(ctx):
    (ctx.scratch / "working").touch()


def _pause(ctx, pauses):
    return pauses[min(ctx.attempt, len(pauses)) - 1]


def _slowly(ctx, numbers, hold, pauses):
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
        _note_work(ctx)
        yield number
        time.sleep(_pause(ctx, pauses))


def _store(ctx, tag, numbers):
    with (ctx.outputs["x"] / "rows").open("a", buffering=1) as file:
        file.writelines(f"{tag} {number}\n" for number in numbers)


def write(ctx, tag, count, hold, pauses):
    _store(ctx, tag, _slowly(ctx, range(count), hold, pauses))


def on_ranks(ctx, tag, count, hold, pauses):
    own = list(
        _slowly(ctx, range(ctx.comm.rank, count, ctx.comm.size), hold, [each * ctx.comm.size for each in pauses])
    )
    if shares := ctx.comm.gather(own):
        _store(ctx, tag, sorted(itertools.chain(*shares)))


def on_workers(ctx, tag, count, hold, pauses):
    scattered = ctx.dask.scatter(list(range(count)), hash=False)  # which no other worker could compute again
    numbers = _slowly(ctx, range(count), hold, pauses)
    _store(ctx, tag, (ctx.dask.submit(abs, scattered[number]).result(120) for number in numbers))


def through_cache(ctx, tag, count, hold, pauses):
    for number in _slowly(ctx, range(count), hold, pauses):
        ctx.cache.rpush("numbers", ctx.dask.submit(abs, -number).result())
    _store(ctx, tag, map(int, ctx.cache.lrange("numbers", 0, -1)))


def publish(ctx, tag, count, hold, pauses):
    for number in _slowly(ctx, range(count), hold, pauses):
        ctx.queue("q").put(number)


def subscribe(ctx, tag, count, hold, pauses):
    stopped = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    _store(ctx, tag, [])
    for message in itertools.takewhile(lambda _: not stopped, ctx.queue("q")):
        _note_work(ctx)
        _store(ctx, tag, [message.value])


def receive(ctx, tag, count, hold, pauses):
    """Goes on from the rows that were kept, and then waits for the finish."""
    finishing, rows = ctx.finishing, ctx.outputs["x"] / "rows"
    ctx.ready()
    for number in itertools.count(len(rows.read_text().splitlines()) if rows.exists() else 0):
        if number < count:
            _note_work(ctx)
            _store(ctx, tag, [number])
        ctx.progress(number)
        if finishing.wait(_pause(ctx, pauses) if number < count else 1):
            return
