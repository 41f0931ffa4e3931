"""A graph as SVG, drawn by the Graphviz that pygraphviz's wheels include."""

import subprocess
import sys

from skerry_client.graph.model import Graph
from skerry_client.graph.notations import as_dot
from skerry_model.refusals import Refused

_DOT = """
import pygraphviz, sys
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format="svg", prog="dot", args=sys.argv[1]))
"""
_LEGEND = "'-Glabel=Blue links carry data, dashed links control, and orange links queues.' -Gfontsize=11"
_LARGE = 200  # nodes and edges
# Fewer passes and straight edges, without which a large graph takes minutes.
_FAST = "-Gnslimit=1 -Gnslimit1=1 -Gmclimit=0.1 -Gsplines=line"


def as_svg(graph: Graph) -> str:
    """Graphviz runs in a child process, so that Ctrl-C stops it and its warnings about fonts stay off the terminal."""
    options = f"{_LEGEND} {_FAST}" if len(graph.nodes) + len(graph.edges) > _LARGE else _LEGEND
    command = [sys.executable, "-P", "-c", _DOT, options]
    done = subprocess.run(command, input=as_dot(graph).encode(), capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise Refused(f"Graphviz could not draw the workflow ({reason}); try --format mermaid or --format text")
    return done.stdout.decode()
