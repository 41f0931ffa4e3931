"""What a pool takes, and what it refuses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_model.compiler.block import check_block
from skerry_model.handover import LOG, ORDER, Receipt
from skerry_model.problems import Invalid

SPLIT = {"name": "split", "command": ["x"], "outputs": {"bands": {}, "fast": {"storage": "ssd", "size": "1Gi"}}}
POOL = {"name": "work", "python": "a:b", "forEach": [1, 2], "pool": 3}


def compiled(*stages, **spec):
    return check_block("demo", {"stages": [SPLIT, *stages], **spec})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"forEach": None}, "`pool` needs forEach"),
        ({"pool": 0}, "pool must be a whole number from 1 to 2,000, not 0"),
        ({"pool": "many"}, "pool must be a whole number"),
        ({"pool": "${{ item }}"}, "item exists only inside a forEach"),
        ({"maxParallel": 2}, "remove maxParallel"),
        ({"python": None, "command": ["x"]}, "a pool keeps a `python` function warm"),
        ({"python": None, "stages": [{"name": "inner", "python": "a:b"}]}, "a pool keeps a `python` function warm"),
        ({"engine": {"kind": "dask"}}, "with `kind: dask` needs pods of its own"),
        ({"engine": {"kind": "mpi"}}, "with `kind: mpi` needs pods of its own"),
        ({"engine": {"kind": "stream"}}, "with `kind: stream` needs pods of its own"),
        ({"engine": {"cache": {}}}, "with a cache needs pods of its own"),
        ({"ports": {"data": {}}}, "with ports needs pods of its own"),
        ({"outputs": {"o": {"storage": "ssd", "size": "1Gi"}}}, "`storage` for its output 'o'"),
        ({"inputs": {"i": {"from": "split.fast"}}}, "an input from split.fast, which has `storage`"),
        ({"image": "img:${{ item }}"}, "image cannot differ by item"),
        ({"resources": {"memory": "${{ index + 1 }}Gi"}}, "resources.memory cannot differ by item"),
        ({"env": {"BAND": "${{ item }}"}}, "env.BAND cannot differ by item; pass such values in `with`"),
    ],
)
def test_what_a_pool_cannot_do_is_refused(fields, message):
    with pytest.raises(Invalid) as refusal:
        compiled(POOL | fields)
    assert message in str(refusal.value)


def test_queues_and_real_time_blocks_are_refused():
    with pytest.raises(Invalid, match="with queues needs pods of its own"):
        compiled(POOL | {"subscribes": ["news"]}, queues={"news": {"global": True}})
    with pytest.raises(Invalid, match="a real-time block cannot have a pool"):
        compiled(POOL, type="realtime")


def test_its_size_may_be_a_result_for_which_it_then_waits():
    fan = compiled(POOL | {"pool": "${{ stages.split.result }}"}).stages["work"]
    assert [link.target.stage for link in fan.links] == ["split"]


def test_only_inputs_that_ignore_its_own_item_are_shared():
    inputs = {
        "whole": {"from": "split.bands"},
        "outer": {"from": "split.bands", "select": "${{ field }}"},
        "own": {"from": "split.bands", "select": "${{ index }}"},
        "file": {"url": "${{ item }}.fits"},
    }
    stage = POOL | {"inputs": inputs, "env": {"FIELD": "${{ field }}"}}
    plan = compiled({"name": "fields", "forEach": ["a"], "as": "field", "stages": [stage]})
    assert plan.stages["work"].body.program.shared_inputs == ["outer", "whole"]


@given(st.from_regex(r"[a-z0-9-]{1,48}", fullmatch=True), st.integers(0, 255), st.booleans())
def test_a_receipt_is_read_back_by_its_own_engine_alone(engine, code, out_of_memory):
    receipt = Receipt(code, out_of_memory)
    names = ["in", engine, engine + LOG, engine + ORDER, Receipt(7, False).name(f"x{engine}")]
    assert Receipt.among(names, engine) is None
    assert Receipt.among([*names, receipt.name(engine)], engine) == receipt
