"""One client with two back ends: the controllers embedded, or a cluster."""

from skerry_client.client import Client
from skerry_model.problems import Invalid
from skerry_model.refusals import NotFound, Refused

__all__ = ["Client", "Invalid", "NotFound", "Refused"]
