"""The passes that pay only in ONNX Runtime. They follow those that every target gets."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, Graph
from graphport.ops.norm import LayerNorm
from graphport.passes.attention import add_masks, recover_attention
from graphport.passes.cleanup import clean_up
from graphport.passes.rewrite import made_by
from graphport.passes.shapes import trace_sizes
from graphport.passes.simplify import polish, simplify
from graphport.passes.upsampling import convolve_before_upsampling

_FIRST_OPSET_OF_ATTENTION = 23


def tune(graph: Graph, opset: int | None = None) -> None:
    """`opset` is the one that the user asked for."""
    before = list(graph.walk())
    convolve_before_upsampling(graph)
    add_masks(graph)
    if opset and opset >= _FIRST_OPSET_OF_ATTENTION:
        recover_attention(graph)
    if list(graph.walk()) != before:
        for tidy in (trace_sizes, simplify, polish, clean_up):
            tidy(graph)
    if graph.provenance.framework != "onnx":
        _keep_residuals_apart(graph)


def _keep_residuals_apart(graph: Graph) -> None:
    """The runtime would fuse an Add and a norm into SkipLayerNormalization, whose CPU kernel takes twice as long."""
    for node in graph.walk():
        add = isinstance(node.op, LayerNorm) and made_by(node.inputs[0], ops.Add)
        if add and add.output.dtype == FLOAT32 and all(x.has_rank and x.rank == 3 for x in add.inputs):
            add.op = ops.AddN()
