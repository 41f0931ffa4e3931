"""`python -m skerry_engines.pool FUNCTION GRACE`, in a worker's folder. A third argument says why not to import it."""

import sys
import time

if __name__ == "__main__":
    started = time.time()

    from skerry_engines.pool.exiting import exit_fully, exit_quickly
    from skerry_engines.pool.warming import warm_up
    from skerry_engines.pool.worker import Worker
    from skerry_engines.runtime.engine import run_engine

    function, grace, *why_cold = sys.argv[1:]
    own_modules = [] if why_cold else warm_up(function)
    Worker(int(grace)).serve()

    # Only an item's process comes here.
    del sys.argv[1:]
    if why_cold:
        print(f"skerry: each item imports {function.partition(':')[0]} afresh, since {why_cold[0]}", file=sys.stderr)
        exit_fully(run_engine())
    exit_quickly(run_engine(started), own_modules)
