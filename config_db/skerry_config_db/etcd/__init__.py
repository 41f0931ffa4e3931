"""The Configuration Database in etcd, spoken to through the gRPC stubs that aetcd ships."""

from skerry_config_db.etcd.settings import Settings
from skerry_config_db.etcd.store import EtcdStore

__all__ = ["EtcdStore", "Settings"]
