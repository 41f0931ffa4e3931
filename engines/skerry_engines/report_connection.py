"""The connection over which an engine reports to the operator."""

import os
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from ssl import SSLContext


class ReportConnection:
    """It opens at the first post. An `https` server must be vouched for by the authority in SKERRY_REPORT_CA."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        from http import client  # slow to load, and most engines never report

        address = urlsplit(url)
        self._path, self._headers = address.path, {"Content-Type": "application/json", "X-Skerry-Token": token}
        self._connection = (
            client.HTTPSConnection(address.netloc, timeout=timeout, context=_trusting(os.environ["SKERRY_REPORT_CA"]))
            if address.scheme == "https"
            else client.HTTPConnection(address.netloc, timeout=timeout)
        )

    def post(self, body: bytes) -> bool:
        """Whether the operator took it."""
        from http.client import HTTPException

        try:
            self._connection.request("POST", self._path, body, self._headers)
            response = self._connection.getresponse()
            response.read()
        except (OSError, HTTPException):
            self.close()
            return False
        return response.status < 300

    def close(self) -> None:
        self._connection.close()


@cache
def _trusting(authority: str) -> "SSLContext":
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authority)
    return context
