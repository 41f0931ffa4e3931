"""Admits engines against capacity. Like the core, it does no I/O, but for what `live` hands it.

Start with `scheduler`. The rest answer its questions:

What is there?           machines, fleet, occupancy
What is asked for?       account (one for each block), needs, policy
How long will it take?   history, graph, estimates
What goes first?         waiting, urgency, ranking, delays
Where does it go?        search, openings, placement, partition, breaker
What may pass what?      backfill, reservation, preemption
"""
