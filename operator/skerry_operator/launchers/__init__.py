"""Starts the members of engines: as pods on a cluster, and as processes on a laptop."""
