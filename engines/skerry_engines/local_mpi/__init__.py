"""Starts MPI ranks on a laptop, with no port open.

MPICH's `mpiexec` always listens on every interface. Its `mpiexec.gforker` does not, but takes only 193 environment
variables, and reports a success when it has had to kill ranks.
"""
