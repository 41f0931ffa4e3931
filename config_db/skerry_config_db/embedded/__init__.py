"""The Configuration Database in a local folder: SQLite for the keys, and file locks for the leases."""

from skerry_config_db.embedded.store import EmbeddedStore

__all__ = ["EmbeddedStore"]
