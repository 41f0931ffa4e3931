"""Starts the members of engines: as pods on a cluster, and as process groups on a laptop."""
