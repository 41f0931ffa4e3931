"""`python -m skerry_engines`, in an island: run the function that its config names."""

from skerry_engines.lifetime import leave, shed_pid_one

if __name__ == "__main__":
    shed_pid_one()

    from skerry_engines.runtime import run_engine

    leave(run_engine())
