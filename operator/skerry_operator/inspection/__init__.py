"""All the detail about blocks, from the Configuration Database and the buffer, and the way of data in and out."""

from skerry_operator.inspection.inspector import Inspector, LiveLog
from skerry_operator.inspection.refusals import NotFound, Refused

__all__ = ["Inspector", "LiveLog", "NotFound", "Refused"]
