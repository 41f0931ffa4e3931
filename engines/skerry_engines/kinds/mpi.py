"""MPI: MPICH's `mpiexec` in the first member, and in every member a proxy that starts its ranks. No ssh."""

from skerry_engines.kinds.member import MAIN, Member, program, scripts, shell
from skerry_model.engine import EngineConfig


def members(engine: EngineConfig, *, python: str, local: bool) -> list[Member]:
    env = {
        # Left alone, UCX tries shared memory between pods of one machine, and MPI_Init aborts.
        # On a laptop shared memory opens no port and needs no network, while UCX's TCP fails on loopback.
        # Its POSIX kind goes through /proc, which ranks in different user namespaces cannot share.
        "UCX_TLS": "sysv,self" if local else "tcp,self",
        # An unprivileged process may not read another's memory.
        "MPIR_CVAR_CH4_CMA_ENABLE": "0",
    }
    count = member_count(engine)
    command = program(engine, python)
    # mpiexec wants host names, but only as labels.
    hosts = ",".join(f"ranks-{number}" for number in range(count))
    main = shell("mpi-main.sh", hosts, str(engine.ranks), str(engine.ranks_per_pod), *command)
    return [
        Member(MAIN, main, dict(env)),
        *(Member(f"ranks-{n}", shell("mpi-proxy.sh", str(n), *command), dict(env)) for n in range(1, count)),
    ]


def member_count(engine: EngineConfig) -> int:
    return -(-engine.ranks // engine.ranks_per_pod)


def private_files() -> dict[str, bytes]:
    return scripts("mpi-main.sh", "mpi-proxy.sh", "mpi-rank.sh")
