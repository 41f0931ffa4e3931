"""`python -m skerry_engines.pool FUNCTION GRACE`, in a worker's folder. A third argument says why not to import it."""

import sys
import time

from skerry_engines.lifetime import leave, shed_pid_one

if __name__ == "__main__":
    shed_pid_one()
    started = time.time()

    from skerry_engines.pool.warming import warm_up
    from skerry_engines.pool.worker import Worker
    from skerry_engines.runtime import run_engine

    function, grace, *why_cold = sys.argv[1:]
    if not why_cold:
        warm_up(function)
    Worker(int(grace)).serve()

    # Only an item's process comes here.
    del sys.argv[1:]
    for reason in why_cold:
        print(f"skerry: each item imports {function.partition(':')[0]} afresh, since {reason}", file=sys.stderr)
    leave(run_engine(None if why_cold else started))
