"""A stage that notes each piece of work as it ends, and kills itself after so many."""

import itertools
import os
import signal
import sys

import numpy as np

from skerry.flow import merge, source, synchronize
from skerry_engines.runtime.engine import run_engine
from tests.flow.activities import RunningTotal

WORKERS = {"square": 3, "total": 1, "mail": 1}


def stage(ctx, notes, messages, lag, lifetime):
    log, done = os.open(notes, os.O_WRONLY | os.O_APPEND | os.O_CREAT), itertools.count(1)

    def note(activity, message):
        os.write(log, f"{ctx.attempt} {activity} {message}\n".encode())
        if next(done) == lifetime:
            os.kill(os.getpid(), signal.SIGKILL)

    def square(number):
        note("square", number)
        return np.array([number, number])

    def write(line):
        with (ctx.outputs["lines"] / "lines").open("a") as file:
            print(line, file=file)

    numbers = source(number for number in range(1, messages + 1))
    squares = numbers.map(square, workers=WORKERS["square"]).map(lambda pair: int(pair.prod()))
    totals = squares.stateful(lambda: RunningTotal(lambda message: note("total", message)))
    written = synchronize(numbers, totals).group(7).sink(write)
    mailed = totals.sink(lambda total: note("mail", total), once=True)
    merged = merge(numbers, totals).group(10**6).map(sorted).collect()
    return (written | mailed | merged).buffered(8).persistent(lag=lag)


def engine(island, environment):
    os.chdir(island)
    os.environ |= environment
    sys.exit(run_engine())
