"""A pool's worker: it imports a function once, and forks a process for each item that it is handed."""
