from unittest.mock import Mock

import pytest

from skerry_queues import BrokerUnavailable, QueueError, retry_while_unavailable

DOWN = BrokerUnavailable("down")


def test_a_call_is_repeated_until_the_broker_is_back(caplog):
    assert retry_while_unavailable(Mock(side_effect=[DOWN, DOWN, DOWN, 7]), sleep=Mock()) == 7
    assert caplog.messages == ["Waiting: down"] * 3


def test_another_error_is_not_retried():
    with pytest.raises(QueueError):
        retry_while_unavailable(Mock(side_effect=[DOWN, QueueError(), 7]))


@pytest.mark.parametrize("timeout", [-1, 0.1])
def test_the_outage_is_raised_after_the_timeout(timeout):
    with pytest.raises(BrokerUnavailable):
        retry_while_unavailable(Mock(side_effect=DOWN), timeout)
