"""Graph to graph: each pass changes its graph in place and keeps its results."""

from graphport.ir import Graph
from graphport.passes.cleanup import clean_up
from graphport.passes.layout import optimize_layout
from graphport.passes.shapes import trace_sizes
from graphport.passes.simplify import polish, simplify

PASSES = [
    clean_up,
    trace_sizes,
    simplify,
    optimize_layout,
    simplify,
    polish,
    clean_up,
]


def optimize(graph: Graph) -> None:
    for run in PASSES:
        run(graph)
