import subprocess
import sys


def test_the_public_names_load_nothing_heavy():
    script = "import sys; from skerry import Context, Message, Queue, QueueEnded, testing; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"skerry_operator", "kopf", "kubernetes", "dask", "distributed", "numpy", "pyarrow", "mpi4py"}
