"""Whatever befalls a delivery engine, a destination with a record holds the whole product."""

import itertools
import multiprocessing
import shutil
import signal
from contextlib import suppress
from functools import partial

import pytest

from skerry_engines.transfers import destinations
from skerry_engines.transfers.errors import TransferError
from skerry_model.product import Product
from tests.engines.trees import read_tree, write_tree
from tests.products.steps import deliver, deliver_until_killed

TREE = {"empty": None, "table [1]": None, "table [1]/é *?#%41.f0": b"rows" * 100, "zero": b""}
FILES = {f"data/{path}": content for path, content in TREE.items() if content is not None}


def assert_whole(held, *, tidy=True):
    assert [f"data/{file.path}" for file in Product.model_validate_json(held["product.json"]).files] == list(FILES)
    assert {path: content for path, content in held.items() if path.startswith("data/")} == FILES
    assert held["ska-data-product.yaml"].startswith(b"interface:")
    assert not tidy or len(held) == len(FILES) + 2


def test_a_kill_at_every_step(archive, tmp_path):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["s3fs", "skerry.testing", "skerry_engines.delivery"])
    product, recorded = write_tree(tmp_path / "product", TREE), set()
    for step in itertools.count():
        destination = f"{archive.url}/{step}"
        engine = processes.Process(target=deliver_until_killed, args=(product, destination, step, archive.environment))
        engine.start()
        engine.join()
        if engine.exitcode == 0:
            break
        assert engine.exitcode == -signal.SIGKILL
        assert read_tree(product) == TREE
        recorded.add(has_record := "product.json" in (held := archive.files(destination)))
        if has_record:
            assert_whole(held, tidy=False)
        deliver(product, destination, 2)
        assert_whole(archive.files(destination))
    assert step > 15 and recorded == {False, True}


@pytest.mark.parametrize("freed", [False, True])
def test_a_lost_try_that_wakes_at_any_step_leaves_its_successors_work_whole(archive, tmp_path, freed):
    def overtake(product, destination, overtaken):
        deliver(product, destination, 2)
        overtaken.append(destination)
        if freed:
            shutil.rmtree(product)

    overtaken = []
    for step in itertools.count():
        product, destination = write_tree(tmp_path / f"product-{step}", TREE), f"{archive.url}/{step}"
        with suppress(TransferError):
            deliver(product, destination, 1, step, partial(overtake, product, destination, overtaken))
        assert_whole(archive.files(destination), tidy=False)
        if destination not in overtaken:
            break
    assert step > 15


def test_a_lost_try_that_finishes_first_does_not_fail_its_successor(archive, tmp_path):
    product = write_tree(tmp_path / "product", TREE)
    for step in range(0, 24, 2):
        destination = f"{archive.url}/{step}"
        deliver(product, destination, 2, step, partial(deliver, product, destination, 1))
        assert_whole(archive.files(destination))


def test_a_copy_that_is_corrupted_on_the_way_gets_no_record_and_is_mended_by_the_next_try(archive, tmp_path):
    product, noise = write_tree(tmp_path / "product", TREE), write_tree(tmp_path, {"noise": b"rowz" * 100}) / "noise"
    kind = type(destinations.open_destination(archive.url))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "put", lambda self, source, *rest, put=kind.put: put(self, noise, *rest))
        with pytest.raises(TransferError, match=r"the copy of 'table \[1\]/é .* does not match"):
            deliver(product, archive.url, 1)
    assert "product.json" not in archive.files(archive.url)
    deliver(product, archive.url, 2)
    assert_whole(archive.files(archive.url))
