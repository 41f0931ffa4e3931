"""A whole flow, ready to run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from skerry_engines.flow.activity import ActivitySpec, Setting
from skerry_engines.flow.execution import Execution, Persistence
from skerry_engines.flow.journal import Address
from skerry_engines.flow.recovery import Replay

BUFFER = 256


class Closable(Protocol):
    def close(self) -> object: ...


@dataclass(frozen=True)
class Flow:
    """Sinks, and all that leads to them. A stage's function returns one, and `a | b` runs two as one."""

    _sinks: Sequence[ActivitySpec]
    _buffer: int | None = None
    _persistence: Persistence | None = None
    _resources: Sequence[Closable] = ()

    def __or__(self, other: Flow) -> Flow:
        if not isinstance(other, Flow):
            raise TypeError(f"only flows run together, not a {type(other).__name__}: does each branch end in a sink?")
        for mine, theirs in (self._buffer, other._buffer), (self._persistence, other._persistence):
            if mine and theirs and mine != theirs:
                raise ValueError("`buffered` and `persistent` hold for a whole flow, and these two parts disagree")
        return Flow(
            (*self._sinks, *other._sinks),
            self._buffer or other._buffer,
            self._persistence or other._persistence,
            (*self._resources, *other._resources),
        )

    def buffered(self, messages: int) -> Flow:
        """Let this many messages wait between any two activities, in place of 256."""
        if messages < 1:
            raise ValueError(f"a buffer holds at least one message, not {messages}")
        return replace(self, _buffer=messages)

    def persistent(self, replay: str | int | None = None, *, lag: float = 0.1) -> Flow:
        """Record each firing, so that a restart resumes from there.

        Args:
            replay: an earlier run to take over, up to a point: "1", or "1/score:100". Empty for none.
            lag: the seconds for which finished work may be unstored before activities wait for the journal.
        """
        if not lag >= 0:
            raise ValueError(f"`lag` is 0 or more seconds, not {lag}")
        return replace(self, _persistence=Persistence(Replay.parse(str(replay)) if replay else None, lag))

    def closing(self, *resources: Closable) -> Flow:
        """Close these, last first, when the flow is over. A `with` in its function would close them before it ran."""
        return replace(self, _resources=(*self._resources, *resources))

    def run(self, *, journal: str | os.PathLike[str] | None = None, run: int = 1) -> dict[str, list[Any]]:
        """Run it here, and return what each `collect` got. A persistent flow resumes that run in that folder."""
        if journal is not None and self._persistence is None:
            raise ValueError("only a persistent flow has a journal: add .persistent()")
        return self.run_in(Setting(None if journal is None else Address.in_folder(Path(journal), run)))

    def run_in(self, setting: Setting) -> dict[str, list[Any]]:
        """As the runtime runs it."""
        with ExitStack() as cleanup:
            for resource in self._resources:
                cleanup.callback(resource.close)
            return Execution(self._sinks, self._buffer or BUFFER, self._persistence, setting).run()
