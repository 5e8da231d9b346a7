"""Graph to graph: each pass changes its graph in place and keeps its results."""

from collections.abc import Callable

from graphport.ir import Graph
from graphport.passes import reshapes, reversals  # noqa: F401 (they add rules to `simplify` and `polish`)
from graphport.passes.activations import recover_activations
from graphport.passes.affine import fold_affine, recover_batch_norm
from graphport.passes.cleanup import clean_up
from graphport.passes.layout import optimize_layout
from graphport.passes.loops import simplify_loops
from graphport.passes.norms import recover_norms
from graphport.passes.pointwise import hoist_strides, reorder_pooling
from graphport.passes.recurrent import recover_recurrent
from graphport.passes.shapes import trace_sizes
from graphport.passes.simplify import polish, simplify
from graphport.passes.windows import fold_windows, recover_dilation

PASSES: list[Callable[[Graph], None]] = [
    clean_up,
    simplify_loops,
    trace_sizes,
    simplify,
    recover_dilation,
    recover_norms,
    recover_activations,
    simplify,
    optimize_layout,
    simplify,
    fold_windows,
    fold_affine,
    hoist_strides,
    reorder_pooling,
    recover_batch_norm,
    recover_recurrent,
    polish,
    clean_up,
]


def optimize(graph: Graph) -> None:
    graph.prune()
    for run in PASSES:
        run(graph)
