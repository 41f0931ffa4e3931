"""Running the flow that a stage's function has returned."""

from collections.abc import Sequence

from skerry_engines.context import Context
from skerry_engines.errors import EngineError
from skerry_engines.finishing import FinishSignal
from skerry_engines.flow.activity import Setting
from skerry_engines.flow.flows import Flow
from skerry_engines.flow.journal import Address
from skerry_engines.flow.streams import Stream
from skerry_model.engine import EngineConfig


def run_returned(
    value: object,
    ctx: Context,
    engine: EngineConfig,
    finishing: FinishSignal,
    address: Address | None,
    inherited: Sequence[str],
) -> object:
    """The stage's result."""
    if isinstance(value, Stream):
        raise EngineError("The function returned a stream. End it with .sink(), .collect() or .publish().")
    if not isinstance(value, Flow):
        if engine.kind == "stream":
            raise EngineError(f"A stream stage's function must return a Flow, not {type(value).__name__}.")
        return value
    setting = Setting(
        address=address,
        count=ctx.count,
        # A function that watches for the finish ends its own sources, and may have last messages to give.
        is_finishing=lambda: finishing.event.is_set() and not finishing.is_watched,
        realtime=engine.realtime,
        global_queues={name for name, link in engine.queues.items() if link.is_global},
        outputs=[folder.resolve() for folder in ctx.outputs.values()],
        inherited=inherited,
        scratch=ctx.scratch,
    )
    return value.run_in(setting) or None
