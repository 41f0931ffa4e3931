"""Measures work in lines of Python run, which unlike time is the same on every run."""

import gc
import sys


def lines_run(action):
    """The lines of Skerry, and the calls of anything else, that the action runs in this thread.

    Run the same code once beforehand, so that no cache is filled during the count.
    """
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace if "skerry_" in frame.f_code.co_filename else None

    before = sys.gettrace()
    gc.disable()  # a collection would run other tests' finalisers, and the callbacks that Hypothesis leaves behind
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
        gc.enable()
    return count
