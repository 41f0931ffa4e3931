"""Gives a block a long history quickly: the real core and journal record it, and no pod is made."""

import math
import time

from skerry_config_db import Lease, keys
from skerry_model.events import Begun, Exit, Submission
from skerry_operator.controller.journal import Journal
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.core import effects
from skerry_operator.core.decider import decide, recover
from skerry_operator.core.observations import Admitted, EngineExited, EngineStarted
from skerry_operator.core.snapshot import snapshot


async def record_history(
    record_store: RecordStore,
    lease: Lease,
    submission: Submission,
    stage: str,
    *,
    events: float = math.inf,
    instances: float = math.inf,
) -> None:
    """Completes instances of that stage, one for each commit, until either number is on record."""
    journal, begun = Journal(record_store, submission), Begun(at=time.time(), submission=submission)
    await journal.start(begun, lease, [await record_store.put(keys.spec(submission.name), submission, "")])
    context = recover([[begun]], time.time())
    while events > 0 and instances > 0:
        ticket, (_, request) = next(each for each in context.requests.items() if each[0].startswith(stage))
        context.effects.clear()
        decide(context, Admitted(ticket, {name: ["node-0"] for name in request.engines}), time.time())
        [engine] = (each.engine for each in context.effects if isinstance(each, effects.Launch))
        decide(context, EngineStarted(engine.instance, engine.name), time.time())
        decide(context, EngineExited(engine.instance, engine.name, Exit(code=0, result={"left": 1})), time.time())
        await journal.append(context.events, [], lease)
        events, instances = events - len(context.events), instances - 1
        context.events.clear()
        if journal.wants_snapshot:
            await journal.start(snapshot(context.state, time.time()), lease)
