"""Flows: activities joined by bounded channels, each on a thread of its own. `skerry.flow` holds the public names."""
