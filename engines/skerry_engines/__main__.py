"""`python -m skerry_engines`, in an island: run the function that its config names."""

from skerry_engines.lifetime import leave
from skerry_engines.runtime import run_engine

if __name__ == "__main__":
    leave(run_engine())
