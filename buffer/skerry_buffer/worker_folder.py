"""The controller's side of a worker's folder, which is all of the buffer that the worker's pod mounts.

An island is renamed into the worker's folder. So an item sees no other's, and nothing that has been published.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from skerry_buffer.buffer import Buffer
from skerry_buffer.files import is_folder, remove_tree
from skerry_buffer.islands import Mount, link_input
from skerry_buffer.layout import RunId
from skerry_model.handover import LOG, ORDER, STARTING, Order, Receipt, names_in


class WorkerFolder:
    def __init__(self, buffer: Buffer, run: RunId, name: str) -> None:
        self.name = name
        self.path = path = f"{run.workers}/{name}"
        self.inputs = Mount("in", f"{path}/in")
        self._buffer, self._folder = buffer, buffer.root / path
        self._linked: dict[str, Mount] = {}
        self.real_path = buffer.real_path

    def make(self, inputs: Mapping[str, Mount]) -> None:
        (self._folder / "in").mkdir(parents=True)
        (self._folder / STARTING).touch()
        self._link_inputs(inputs)

    def is_warm(self) -> bool:
        return STARTING not in names_in(self._folder)

    def was_handed_over(self, engine: str) -> bool:
        return engine in names_in(self._folder) or self.receipt(engine) is not None

    def receipt(self, engine: str) -> Receipt | None:
        return Receipt.among(names_in(self._folder), engine)

    def hand_over(self, engine: str, island: str, inputs: Mapping[str, Mount], log: str, order: Order) -> None:
        """The end of the item before must be committed, since its receipt goes now."""
        for name in set(names_in(self._folder)) - {"in", "scratch"}:
            remove_tree(self._folder / name)
        self._link_inputs(inputs)
        home, log_file = self._buffer.root / island, self._buffer.root / log
        log_file.parent.mkdir(exist_ok=True)
        log_file.touch()
        (self._folder / (engine + LOG)).hardlink_to(log_file)
        remove_tree(home / "in")
        (home / "in").symlink_to("../in")
        with open(self._folder / (engine + ORDER), "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(order.model_dump_json(exclude_none=True).encode())
        home.rename(self._folder / engine)

    def take_back(self, engine: str, island: str) -> None:
        """Moves the item's island back. It is idempotent."""
        home = self._buffer.root / island
        # Once it is back, a lost worker that is still exiting may create a folder of the same name again.
        if is_folder(moved := self._folder / engine) and not os.path.lexists(home):
            moved.chmod(moved.stat().st_mode | 0o700)
            moved.rename(home)
        # A lost item may have swapped its island at the last moment. The others are ours, and would hinder a hook.
        for link in (home, home / "in", home / "scratch"):
            if link.is_symlink():
                link.unlink()

    def discard(self) -> None:
        self._buffer.discard(self.path)

    def _link_inputs(self, inputs: Mapping[str, Mount]) -> None:
        """Makes `in/` hold these. What the item before had too stays as it is."""
        views = self._folder / "in"
        views.chmod(0o755)
        for view in views.iterdir():
            if view.name not in self._linked or self._linked[view.name] != inputs.get(view.name):
                remove_tree(view)
        for name, mount in inputs.items():
            if self._linked.get(name) != mount:
                link_input(self._buffer, mount, views / name)
        views.chmod(0o555)
        self._linked = dict(inputs)


def find_items(buffer: Buffer, run: RunId) -> dict[str, str]:
    """The names of the run's workers, each by the engine that it was last handed."""
    found: dict[str, str] = {}
    with suppress(FileNotFoundError):
        for folder in (buffer.root / run.workers).iterdir():
            found |= {log.name.removesuffix(LOG): folder.name for log in folder.glob(f"*{LOG}")}
    return found
