"""Streaming engines: a stage of `engine: {kind: stream}` returns a Flow that is built from these."""

from skerry_engines.flow.flows import Flow
from skerry_engines.flow.sources import SourceChanged
from skerry_engines.flow.steps import Stateful
from skerry_engines.flow.streams import Stream, merge, n_out_of, source, synchronize
from skerry_engines.flow.supervision import Action, Breaker, Supervision
from skerry_engines.flow.workers import Workers

__all__ = [
    "Action",
    "Breaker",
    "Flow",
    "SourceChanged",
    "Stateful",
    "Stream",
    "Supervision",
    "Workers",
    "merge",
    "n_out_of",
    "source",
    "synchronize",
]
