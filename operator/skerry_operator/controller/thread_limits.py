"""Numerical libraries start a thread for each core of the machine, unless a variable says how many a stage has."""

from collections.abc import Container

from skerry_model.engine import EngineConfig

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "DUCC0_NUM_THREADS",
)


def thread_limits(engine: EngineConfig, inherited: Container[str]) -> dict[str, str]:
    """Those that the user has not set. If that includes OMP_NUM_THREADS, none, since the libraries fall back on it."""
    unset = [name for name in _VARIABLES if name not in engine.env and name not in inherited]
    if not engine.demand.millicpus or "OMP_NUM_THREADS" not in unset:
        return {}
    # A pod's CPUs are shared among its ranks. Dask has a thread of its own for each CPU.
    sharers = min(engine.ranks, engine.ranks_per_pod) if engine.kind == "mpi" else 1
    threads = 1 if engine.kind == "dask" else max(1, engine.demand.millicpus // 1000 // sharers)
    return dict.fromkeys(unset, str(threads))
