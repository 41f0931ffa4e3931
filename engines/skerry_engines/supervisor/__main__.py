"""Run by its path, with `python -I -S`.

supervisor                      serves a laptop's controller
supervisor MEMBER COMMAND...    is a pod's first process
supervisor --rank COMMAND...    runs one MPI rank
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(sys.path.pop(0)))))
    if sys.argv[1:2] == ["--rank"]:
        from skerry_engines.supervisor.rank import supervise_rank

        os._exit(supervise_rank(sys.argv[2:]))
    if sys.argv[1:]:
        from skerry_engines.supervisor.pod import supervise

        os._exit(supervise(sys.argv[1], sys.argv[2:]))

    from skerry_engines.supervisor.server import serve

    serve()
