"""Run as a script, with `python -I -S`, which is quicker than `-m`.

With no arguments it serves a laptop's controller. With `MEMBER COMMAND...` it is a pod's first process, and with
`--rank COMMAND...` it runs one MPI rank, as it does under `mpiexec` with `--mpiexec-rank`.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.abspath(f"{__file__}/../../.."))
    if sys.argv[1:2] in (["--rank"], ["--mpiexec-rank"]):
        from skerry_engines.supervisor.rank import supervise_rank

        os._exit(supervise_rank(sys.argv[2:], under_mpiexec=sys.argv[1] == "--mpiexec-rank"))
    if sys.argv[1:]:
        from skerry_engines.supervisor.pod import supervise

        os._exit(supervise(sys.argv[1], sys.argv[2:]))

    from skerry_engines.supervisor.server import serve

    serve()
