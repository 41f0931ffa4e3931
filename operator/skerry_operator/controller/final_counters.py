"""What an attempt counted in all. Its last report may be old or lost, and a killed attempt leaves no outcome."""

from pathlib import Path

from skerry_engines.counters import read_counters
from skerry_model.engine import EngineConfig, Report
from skerry_model.events import Exit


def with_final_counters(exit: Exit, engine: EngineConfig, island: Path, last_report: Report) -> Exit:
    if engine.kind == "mpi" and exit.counters and not exit.cause:  # rank 0 has added the others' counts to its own
        return exit
    # On a network file system, the island's files may lag behind what the engine said.
    reported, stored = exit.counters or last_report.counters, read_counters(island)
    counters = reported | {name: max(amount, reported.get(name, amount)) for name, amount in stored.items()}
    return exit.model_copy(update={"counters": counters})
