"""Runs a Python stage's function: loading it, its queues, threads and forks, and its result. `engine` is the entry."""
