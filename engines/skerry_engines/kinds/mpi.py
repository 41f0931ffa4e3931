"""MPI. In pods, MPICH's `mpiexec` in the first member, and in every member a proxy that starts its ranks. No ssh."""

import sys
from pathlib import Path

from skerry_engines.kinds.member import MAIN, Member, program, scripts, shell
from skerry_model.engine import EngineConfig

# An unprivileged process may not read another's memory.
_SETTINGS = {"MPIR_CVAR_CH4_CMA_ENABLE": "0"}
LOOPBACK_ONLY = {
    # Shared memory opens no port. UCX's POSIX kind goes through /proc, which user namespaces cannot share.
    "UCX_TLS": "sysv,self",
    # An MPICH that is built on libfabric listens even if all its ranks are on one machine.
    **{f"FI_{provider}_IFACE": "lo" if sys.platform == "linux" else "lo0" for provider in ("TCP", "SOCKETS", "UDP")},
}
_LOCAL_LAUNCHER = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    "from skerry_engines.local_mpi.launcher import main; main()"
)


def members(engine: EngineConfig, *, python: str, local: bool) -> list[Member]:
    return _on_one_machine(engine, python) if local else _in_pods(engine, python)


def _in_pods(engine: EngineConfig, python: str) -> list[Member]:
    # Left alone, UCX tries shared memory between pods of one machine, and MPI_Init aborts.
    env = _SETTINGS | {"UCX_TLS": "tcp,self"}
    count = member_count(engine)
    command = program(engine, python)
    # mpiexec wants host names, but only as labels.
    hosts = ",".join(f"ranks-{number}" for number in range(count))
    main = shell("mpi-main.sh", hosts, str(engine.ranks), str(engine.ranks_per_pod), *command)
    return [
        Member(MAIN, main, dict(env)),
        *(Member(f"ranks-{n}", shell("mpi-proxy.sh", str(n), *command), dict(env)) for n in range(1, count)),
    ]


def _on_one_machine(engine: EngineConfig, python: str) -> list[Member]:
    """The first member starts every rank. The others only stand for the resources that their ranks take."""
    env = _SETTINGS | LOOPBACK_ONLY
    shape = str(engine.ranks), str(engine.ranks_per_pod)
    idle = ["sleep", str(2**31 - 1)]
    return [
        Member(MAIN, [python, "-I", "-S", "-c", _LOCAL_LAUNCHER, *shape, *program(engine, python)], env),
        *(Member(f"ranks-{n}", list(idle), {}, runs_users_code=False) for n in range(1, member_count(engine))),
    ]


def member_count(engine: EngineConfig) -> int:
    return -(-engine.ranks // engine.ranks_per_pod)


def private_files() -> dict[str, bytes]:
    return scripts("mpi-main.sh", "mpi-proxy.sh", "mpi-rank.sh")
