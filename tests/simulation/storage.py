"""A buffer and a journal in memory."""

import asyncio

from skerry_buffer.operations import Discard, MakeFolder, Move
from skerry_model.events import Batch
from skerry_operator.controller.record_store import encode
from skerry_operator.controller.reruns import what_to_keep


class Folders:
    """Nested dictionaries. As with a mount, whoever holds one follows it through a rename."""

    def __init__(self):
        self.tree = {}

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
        return asyncio.run(what_to_keep(self, self, last, plan, check_sources=False))

    async def existing(self, folders):
        return {folder for folder in folders if self.get(folder) is not None}

    async def discard_damaged(self, run, plan, outputs):
        assert not outputs, "nothing is sealed here"
        return {}

    async def restore_from_product(self, location, target, parts):
        """Products are never restored here, so what was freed is made again."""

    def why_undelivered(self, location):
        return "its product is gone" if self.get(location) is None else None

    def do(self, operation):
        match operation:
            case MakeFolder():
                self.make(operation.target.path)
            case Discard():
                self.take(operation.target.path)
            case Move() if self.get(operation.source.path) is not None and self.get(operation.destination.path) is None:
                parent, _, name = operation.destination.path.rpartition("/")
                self.make(parent)[name] = self.take(operation.source.path)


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
