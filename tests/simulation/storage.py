"""A buffer and a journal in memory."""

from dataclasses import dataclass
from unittest.mock import patch

from skerry_model.events import Batch
from skerry_operator.controller.record_store import encode
from skerry_operator.controller.reruns import what_to_keep
from skerry_operator.core import effects


class Folders:
    """Nested dictionaries. As with a mount, whoever holds one follows it through a rename."""

    mounted = True

    def __init__(self):
        self.tree = {}
        self.root = Place(self, "")

    def get(self, path):
        found = self.tree
        for name in path.split("/"):
            found = found.get(name) if found is not None else None
        return found

    def make(self, path):
        found = self.tree
        for name in path.split("/"):
            found = found.setdefault(name, {})
        return found

    def take(self, path):
        parent, _, name = path.rpartition("/")
        return (self.get(parent) or {}).pop(name, None)

    def what_to_keep(self, last, plan):
        with patch(
            "skerry_operator.controller.catalogue.product_fault", return_value=None
        ):  # there are no files to read
            return what_to_keep(self, last, plan)

    def do(self, operation):
        match operation:
            case effects.MakeFolder():
                self.make(operation.path)
            case effects.Discard():
                self.take(operation.path)
            case effects.Move() if self.get(operation.source) is not None and self.get(operation.destination) is None:
                parent, _, name = operation.destination.rpartition("/")
                self.make(parent)[name] = self.take(operation.source)


@dataclass
class Place:
    """As much of a `Path` as planning a rerun needs."""

    folders: Folders
    path: str

    def __truediv__(self, path):
        return Place(self.folders, path)

    def exists(self):
        return self.folders.get(self.path) is not None

    is_dir = exists

    def stat(self):
        raise FileNotFoundError("products are never taken back here, so what was freed is made again")


class Journal:
    """Commits, as the JSON that is really stored."""

    def __init__(self, first):
        self.history = []
        """Every commit of the run, without the snapshots."""
        self.epoch = []
        self.put(0, [first])

    def put(self, number, events):
        """Writes unless that commit is there already."""
        if number == len(self.epoch):
            self.epoch.append(encode(Batch.model_construct(events=events)))
            self.history.append(self.epoch[-1])

    def start(self, snapshot):
        self.epoch = [encode(Batch.model_construct(events=[snapshot]))]


def read(lines):
    return [Batch.model_validate_json(line).events for line in lines]
