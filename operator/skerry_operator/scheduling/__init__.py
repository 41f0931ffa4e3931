"""Admits engines against capacity. Like the core, it does no I/O, but for what `live` hands it."""
