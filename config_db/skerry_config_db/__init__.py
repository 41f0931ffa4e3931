"""The Configuration Database: keys, transactions, watches and leases.

`skerry_config_db.etcd` keeps it in etcd, and `skerry_config_db.embedded` in a local folder.
"""

from skerry_config_db.store import (
    MAX_BYTES,
    MAX_WRITES,
    Conflict,
    Delete,
    Fenced,
    Held,
    KeyValue,
    Lease,
    Put,
    Store,
    TooLarge,
    Unavailable,
    Write,
)

__all__ = [
    "MAX_BYTES",
    "MAX_WRITES",
    "Conflict",
    "Delete",
    "Fenced",
    "Held",
    "KeyValue",
    "Lease",
    "Put",
    "Store",
    "TooLarge",
    "Unavailable",
    "Write",
]
