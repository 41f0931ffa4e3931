"""Runs a program as a subreaper, so that none of its processes outlives it and none is cut short while writing.

A laptop's members, pods and a pool's items all run under this code. It uses only the standard library, and little of
that, since it starts under `python -I -S` once for each pod.
"""
