"""Moving islands into a pool worker's folder, and back."""

from skerry_buffer import Buffer
from skerry_buffer.layout import RunId
from skerry_buffer.worker_folder import WorkerFolder
from skerry_model.handover import Order


def test_taking_an_island_back_again_ignores_what_a_lost_worker_has_created_since(tmp_path):
    buffer, island = Buffer(tmp_path, mounted=True), "island"
    folder = WorkerFolder(buffer, RunId("demo", "uid", 1), "worker")
    folder.make({})
    (tmp_path / island).mkdir()
    (tmp_path / island / "rows").write_text("whole")
    folder.hand_over("item", island, {}, "logs/item.log", Order(env={}))
    folder.take_back("item", island)
    (tmp_path / folder.path / "item/.skerry").mkdir(parents=True)
    folder.take_back("item", island)
    assert [each.read_text() for each in (tmp_path / island).iterdir()] == ["whole"]
