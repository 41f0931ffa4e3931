import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from skerry_engines.errors import EngineError
from skerry_engines.runtime.result import encode_result
from skerry_model.engine import RESULT_LIMIT


@dataclass
class Peak:
    flux: object


class Fit(BaseModel):
    error: float


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_json_comes_back_as_it_was(value):
    assert json.loads(encode_result(value)) == value


def test_scientific_values_become_json():
    value = {np.int64(1): (Peak(np.float32(0.5)), Fit(error=2), np.eye(2, dtype=int), np.True_, Path("a/b"))}
    assert json.loads(encode_result(value)) == {"1": [{"flux": 0.5}, {"error": 2}, [[1, 0], [0, 1]], True, "a/b"]}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"peak": Peak(np.array([1, np.inf]))}, "result['peak']['flux'][1] is inf"),
        (Fit(error=float("nan")), "result['error'] is nan"),
        ([np.complex64(1j)], "result[0] is of type complex"),
        ({(1, 2): 0}, "a key must be"),
        (np.broadcast_to(0, (10**6, 10**6)), "over the limit of 64 KiB"),
        ("x" * (RESULT_LIMIT - 1), "over the limit"),
    ],
    ids=range(6),
)
def test_what_json_cannot_hold_is_named(value, message):
    with pytest.raises(EngineError) as caught:
        encode_result(value)
    assert message in str(caught.value)


def test_a_result_may_fill_the_limit():
    assert len(encode_result("x" * (RESULT_LIMIT - 2))) == RESULT_LIMIT
