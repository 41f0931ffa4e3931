"""`python -I -S supervisor` serves a laptop's controller. With `MEMBER COMMAND...` it is a pod's first process."""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(sys.path.pop(0)))))

    from skerry_engines.supervisor.server import serve

    serve()
