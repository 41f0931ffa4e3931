"""What all activities share: taking messages, recording firings, and sending what came of them."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skerry_engines.flow.channels import Channel, Stopped, Waker
from skerry_engines.flow.entries import END, PLAIN, Packed, pack, unpack
from skerry_engines.flow.journal import Address, Journal
from skerry_engines.flow.supervision import Supervision, Supervisor


@dataclass(frozen=True)
class Setting:
    """What a flow runs in. The defaults are those of a flow that is run directly."""

    address: Address | None = None
    count: Callable[[str, int], None] = lambda name, amount: None
    is_finishing: Callable[[], bool] = lambda: False
    realtime: bool = False
    global_queues: Collection[str] = ()
    outputs: Sequence[Path] = ()
    inherited: Sequence[str] = ()
    """The outputs that held files as the attempt began."""
    scratch: Path | None = None


@dataclass(frozen=True)
class Binding:
    """What ties an activity to one execution."""

    name: str
    number: int
    supervision: Supervision | None
    setting: Setting
    journal: Journal | None
    fail: Callable[[BaseException], None]


@dataclass(frozen=True, eq=False)
class ActivitySpec:
    """An activity as a flow describes it. Each execution makes its own."""

    kind: str
    """With any setting without which its recorded firings would mean something else."""
    name: str
    make: Callable[[Binding], "Activity"] = field(repr=False)
    inputs: Sequence["ActivitySpec"] = field(default=(), repr=False)
    supervision: Supervision | None = None


class Activity:
    """Fires for each message on its one input."""

    def __init__(self, binding: Binding) -> None:
        self.binding = binding
        self.journal = binding.journal
        self.supervisor = Supervisor(binding.name, binding.supervision or Supervision(), binding.setting.count)
        self.waker = Waker()
        self.inputs: list[Channel] = []
        self.outputs: list[Channel] = []
        self.has_ended = False
        self.restored = 0
        """How many firings came from the journal."""
        self.forbidden = binding.setting.outputs if binding.journal else ()

    def fire(self, port: int, message: Any) -> None:
        raise NotImplementedError

    def wants(self, port: int) -> bool:
        """Whether a message on this input would make it fire now."""
        return True

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        """Bring the state past a recorded firing, without doing its work."""

    def is_restored(self, *, same_run: bool) -> bool:
        """Whether its recorded firings stand. If not, it gets all its messages again."""
        return True

    def final_messages(self) -> Sequence[object]:
        """What to send once every input has ended."""
        return ()

    def is_waiting(self) -> bool:
        """Whether it can go on only when another activity wakes it."""
        return self.waker.is_idle()

    def run(self) -> None:
        if not self.has_ended:
            self.work()
            self.end()

    def work(self) -> None:
        (channel,), waker, fire = self.inputs, self.waker, self.fire
        while not channel.has_ended():
            waker.wait_until(channel.has_news)
            while channel.messages:
                if waker.stopped:
                    raise Stopped
                fire(0, channel.get())

    def end(self) -> None:
        self.emit(END, self.final_messages())
        self.close()

    def close(self) -> None:
        self.has_ended = True
        for channel in self.outputs:
            channel.close()

    def stop(self) -> None:
        """Called from another thread when the flow is over, well or not."""
        self.waker.stop()
        self.supervisor.stop()

    def emit(self, port: int, messages: Sequence[Any], events: Sequence[Packed] = ()) -> None:
        if journal := self.journal:
            packed = messages
            if messages and (len(messages) > 1 or type(messages[0]) not in PLAIN):
                packed = tuple(map(pack, messages))
                # What follows sees the same value now as it would after a restart.
                messages = tuple(map(unpack, packed))
            journal.record((self.binding.number, port, packed, events))
            journal.keep_pace()
        for message in messages:
            self.pass_on(message)

    def pass_on(self, message: object) -> None:
        """Each branch gets its own copy, and the original goes last, so that none sees what another changes."""
        outputs = self.outputs
        if len(outputs) > 1:
            for channel in outputs[:-1]:
                channel.put(_copy(message))
        outputs[-1].put(message)

    def supervised(self, function: Callable[[Any], Any], message: object) -> Sequence[Any]:
        """The function's result, or nothing if the message was given up."""
        if self.binding.supervision is None:
            return (function(message),)
        return self.supervisor.call(lambda made: made.append(function(message)))


def _copy(message: object) -> object:
    if type(message) in PLAIN or not getattr(getattr(message, "flags", None), "writeable", True):
        return message
    try:
        return copy.deepcopy(message)
    except TypeError:  # it holds a file, a lock or a connection, of which there is only one
        return message
