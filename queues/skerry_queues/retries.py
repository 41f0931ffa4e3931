"""Retrying a call while the broker is down."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from skerry_queues.broker import ENGINE_OUTAGE_TIMEOUT
from skerry_queues.errors import BrokerUnavailable

T = TypeVar("T")
log = logging.getLogger(__name__)

RETRY_SECONDS = 0.25


def retry_while_unavailable(
    call: Callable[[], T], timeout: float = ENGINE_OUTAGE_TIMEOUT, sleep: Callable[[float], Any] = time.sleep
) -> T:
    """Repeats the call while it raises `BrokerUnavailable`, and lets that through after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    try:
        return call()  # without tenacity, since every frame is sent through here
    except BrokerUnavailable as outage:
        if time.monotonic() > deadline:
            raise
        log.warning("Waiting: %s", outage)

    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(BrokerUnavailable),
        stop=lambda _: time.monotonic() > deadline,
        wait=tenacity.wait_fixed(RETRY_SECONDS),
        before_sleep=lambda state: log.warning("Waiting: %s", state.outcome and state.outcome.exception()),
        sleep=sleep,
        reraise=True,
    )(call)
