from unittest.mock import Mock

import pytest

from skerry_client.backend import Unreachable, with_retries
from skerry_model.refusals import NotFound


def test_only_an_outage_is_retried_and_only_for_a_while(monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    with pytest.raises(NotFound):
        with_retries(Mock(side_effect=NotFound))
    with pytest.raises(Unreachable):
        with_retries(Mock(side_effect=Unreachable))
    assert waits == [0.5, 1, 2, 4, 8, 8]
    assert with_retries(Mock(side_effect=[Unreachable, "answer"])) == "answer"
