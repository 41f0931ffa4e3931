"""The decisions of a Processing Block Controller. Nothing here does I/O or reads a clock.

An observation goes in (`decider`). Events come out, and are folded into the block's state (`state`, `fold`), with
the effects that the shell is to carry out once they are committed (`effects`).
"""
