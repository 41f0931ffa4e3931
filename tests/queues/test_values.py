"""A value arrives equal, or is refused."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from skerry_queues.values import PAYLOAD_LIMIT, checked_key, decode, encode

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
tag_like = st.sampled_from(["dict", "bytes", "array"])
nested = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(tag_like | st.integers(), inner),
    max_leaves=12,
)
ROWS = np.array([(1, 2.5, b"x"), (3, 4.5, b"y")], dtype=[("a", ">i2"), ("b", "<f8"), ("c", "S1")])


def carried(value):
    return decode(b"".join(encode(None, value)))[1]


def assert_same_array(received, sent):
    assert (type(received), received.dtype, received.shape) == (np.ndarray, sent.dtype, sent.shape)
    assert received.flags.writeable and received.flags.aligned


@given(nested)
def test_plain_values_keep_their_types(value):
    assert repr(carried(value)) == repr(value)


@given(hnp.arrays(hnp.nested_dtypes(max_leaves=4), hnp.array_shapes(min_dims=0, min_side=0, max_side=3)))
def test_any_array_arrives_bit_for_bit(array):
    for sent in array, array.T:
        received = carried([b"odd", sent])[1]
        assert_same_array(received, sent)
        assert received.tobytes() == sent.tobytes()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24).reshape(2, 3, 4)[::-1, 1:, ::2],
        np.broadcast_to(np.float32(1), (3, 2)),
        np.arange(3, dtype=np.clongdouble),
        ROWS[["c", "a"]],
        ROWS["b"],
        ROWS.view(np.recarray),
        np.ones(2, np.dtype([("a", "u1"), ("b", "f8", (2,))], align=True)),
        np.ones(2, [(("a title", "a"), "i4")]),
    ],
)
def test_awkward_arrays_arrive_equal(array):
    received = carried(array)
    assert_same_array(received, array)
    assert np.array_equal(received, array)


@pytest.mark.parametrize(
    "scalar", [np.float64(0.1), np.complex64(1j), np.True_, np.str_(""), np.datetime64("2020-01-01"), ROWS[0]]
)
def test_a_numpy_scalar_keeps_its_type(scalar):
    assert (carried(scalar), type(carried(scalar))) == (scalar, type(scalar))


def test_a_numpy_integer_is_a_key():
    assert repr(checked_key(np.int32(3))) == "3"


def test_arrow_tables_and_batches_keep_their_kind_and_schema():
    batch = pa.record_batch({"a": [1, None], "b": pa.array(["x", "y"]).dictionary_encode()}, metadata={"unit": "Jy"})
    table = pa.Table.from_batches([batch, batch])
    for value in batch, batch.slice(0, 0), table, table.slice(1, 2), batch.schema.empty_table(), pa.table({}):
        assert type(carried(value)) is type(value)
        assert carried(value).equals(value, check_metadata=True)


class WithUnit(np.ndarray):
    pass


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ({1}, "set"),
        ([{"when": datetime.date(2020, 1, 1)}], "date"),
        (np.array([{}]), "dtype object"),
        (np.zeros(1, [("a", "O")]), "dtype"),
        (np.array(["a"], dtype="T"), "StringDType"),
        (np.ma.masked_array([1, 2], [True, False]), "MaskedArray"),
        (np.ma.masked, "MaskedConstant"),
        (np.ones(1).view(WithUnit), "WithUnit"),
        (pa.array([1]), "Int64Array"),
    ],
)
def test_anything_else_is_refused_by_name(value, named):
    with pytest.raises(TypeError, match=f"cannot carry.*{named}"):
        encode(None, value)


def test_bytes_are_never_read_as_pointers():
    body = b"".join(encode(None, np.zeros(1, "<i8"))).replace(b"<i8", b"|O8")
    with pytest.raises(TypeError, match="Python objects"):
        decode(body)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        encode(None, loop)


@pytest.mark.parametrize(
    "make", [bytes, lambda n: "x" * n, lambda n: np.zeros(n, "u1"), lambda n: pa.table({"a": np.zeros(n, "u1")})]
)
def test_the_limit_is_inclusive(make):
    assert len(carried(make(PAYLOAD_LIMIT))) == PAYLOAD_LIMIT
    with pytest.raises(ValueError, match="at most 64 MiB"):
        encode(None, make(PAYLOAD_LIMIT + 1))


def test_the_limit_covers_the_whole_value_and_is_checked_before_copying():
    half = np.zeros(PAYLOAD_LIMIT // 2 + 1, "u1")
    for value in [half, half], np.broadcast_to(0.0, (10**6, 10**6)):
        with pytest.raises(ValueError, match="at most 64 MiB"):
            encode(None, value)
