"""The counters in a stage's status, and which of them indicate lost data."""

import re

_LOSS_WORDS = {
    "dropped",
    "errors",
    "foreign",
    "incomplete",
    "lost",
    "missed",
    "missing",
    "overruns",
    "resumed",
    "skipped",
    "unfinished",
    "unmatched",
    "unreadable",
}


def counts_a_loss(name: str) -> bool:
    """By its words, as in `lostHeaps` or `packets_dropped`. What stands before a dot is the name of a queue."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name.rpartition(".")[2])
    return not _LOSS_WORDS.isdisjoint(map(str.lower, words))
