"""`python -m skerry_engines`, in an island: run the function that its config names."""

from skerry_engines.runtime.engine import run_engine
from skerry_engines.runtime.lifetime import leave

if __name__ == "__main__":
    leave(run_engine())
