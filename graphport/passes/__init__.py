"""Graph to graph: each pass changes its graph in place and keeps its results."""

from graphport.ir import Graph
from graphport.passes.cleanup import clean_up


def optimize(graph: Graph) -> None:
    clean_up(graph)
