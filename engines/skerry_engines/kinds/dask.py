"""Dask: the scheduler and the program in the first member, and one member for each worker."""

from skerry_engines.kinds.certificate import self_signed
from skerry_engines.kinds.member import MAIN, RUN_MODULE, Member, program, scripts, shell
from skerry_model.engine import EngineConfig

_SETTINGS = {
    "DASK_LOGGING__DISTRIBUTED": "warning",
    # Dask opens an HTTP port even with no dashboard, and that port asks for no credential.
    "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    # A worker paused over memory that it cannot spill would wait for ever. One that runs out is replaced.
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
}
_DASHBOARD = {
    "SKERRY_DASHBOARD": "--dashboard",
    "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "['distributed.http.statics']",
}


def members(engine: EngineConfig, *, python: str, local: bool) -> list[Member]:
    # A function's tasks must run in the interpreter that runs the function. A command brings its own `dask`.
    env = _SETTINGS if engine.command else _SETTINGS | {"SKERRY_DASK_PYTHON": python, "SKERRY_RUN_MODULE": RUN_MODULE}
    threads = max(1, engine.demand.millicpus // 1000)
    worker = shell("dask-worker.sh", "--nthreads", str(threads), "--memory-limit", str(engine.demand.memory or "auto"))
    main = env | {"SKERRY_WORKERS": str(engine.workers)} | (_DASHBOARD if engine.dashboard else {})
    return [
        Member(MAIN, shell("dask-main.sh", *program(engine, python)), main),
        *(Member(f"worker-{number}", list(worker), dict(env), replaceable=True) for number in range(engine.workers)),
    ]


def member_count(engine: EngineConfig) -> int:
    return 1 + engine.workers


def private_files() -> dict[str, bytes]:
    return scripts("dask-common.sh", "dask-main.sh", "dask-worker.sh", "dask_gang.py", "skerry_dask_worker.py") | {
        "dask.pem": b"".join(self_signed("skerry-dask"))  # the engine's processes all show it, and trust nothing else
    }
