"""Classifies etcd's errors as transient or permanent."""

import re

from grpc import StatusCode
from grpc.aio import AioRpcError

from skerry_config_db.backoff import TryAgain
from skerry_config_db.store import Unavailable


class Refused(Unavailable):
    """A permanent error from etcd. A caller that expects one looks for its `reason`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


# One gRPC code covers errors of both kinds, so etcd's own client also goes by the text.
COMPACTED = "required revision has been compacted"
FULL = "database space exceeded"
FUTURE = "required revision is a future revision"
DENIED = "permission denied"
NO_SUCH_LEASE = "requested lease not found"
NO_AUTHENTICATION = "authentication is not enabled"
NO_USER = "user name is empty"

_CREDENTIAL = "Set SKERRY_ETCD_USERNAME and SKERRY_ETCD_PASSWORD, or SKERRY_ETCD_CERT and SKERRY_ETCD_KEY."
_ADVICE = {
    "authentication failed": "Check SKERRY_ETCD_USERNAME and SKERRY_ETCD_PASSWORD.",
    NO_USER: _CREDENTIAL,
    DENIED: "Give this user a role that may read and write the prefix /skerry/.",
    FULL: "Raise etcd's --quota-backend-bytes or compact and defragment it, then run `etcdctl alarm disarm`.",
    "certificate_verify_failed": "Set SKERRY_ETCD_CA to the authority that signed etcd's certificate.",
    "hostname verification": "Name etcd in SKERRY_ETCD_ENDPOINTS as its certificate does.",
    # etcd refuses a certificate with a TLS alert. Under TLS 1.3, gRPC reports that as data it could not unwrap.
    "alert_(bad_certificate|unknown_ca|handshake_failure)|failed to connect.*tsi_data_corrupted": (
        "Set SKERRY_ETCD_CERT and SKERRY_ETCD_KEY to a certificate that etcd trusts."
    ),
}
_TRANSIENT_REASONS = (
    "too many requests",
    "invalid auth token",
    "revision of auth store is old",
    # Of one member, which is joining or has just stepped down. Another will serve.
    "not supported for learner",
    "not capable",
    "not leader",
)
_TRANSIENT_CODES = (
    StatusCode.UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.CANCELLED,
    StatusCode.INTERNAL,
    StatusCode.UNKNOWN,
)


def explain(error: AioRpcError, address: str, *, has_password: bool) -> TryAgain | Refused:
    details = (error.details() or error.code().name).rstrip(".")
    reason = details.lower()
    advice = next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, reason)), "")
    transient = not advice and (error.code() in _TRANSIENT_CODES or any(text in reason for text in _TRANSIENT_REASONS))
    # Authentication was switched on after we connected, and the next connection will log in.
    if transient or (has_password and NO_USER in reason):
        return TryAgain(f"Waiting for etcd at {address}: {details}.")
    return Refused(f"Cannot use etcd at {address}: {details}. {advice}".rstrip(), reason)
