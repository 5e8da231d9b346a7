"""The passes that pay only in ONNX Runtime. They follow those that every target gets."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, Graph, Node, Value
from graphport.ops.norm import LayerNorm
from graphport.passes.attention import add_masks, recover_attention
from graphport.passes.cleanup import clean_up
from graphport.passes.rewrite import Rules
from graphport.passes.shapes import trace_sizes
from graphport.passes.simplify import simplify
from graphport.passes.upsampling import convolve_before_upsampling

_FIRST_OPSET_OF_ATTENTION = 23
_keep_residuals_apart = Rules()


def tune(graph: Graph, opset: int | None = None) -> None:
    """`opset` is the one that the user asked for."""
    convolve_before_upsampling(graph)
    add_masks(graph)
    if opset and opset >= _FIRST_OPSET_OF_ATTENTION:
        recover_attention(graph)
        for tidy in (trace_sizes, simplify, clean_up):
            tidy(graph)
    if graph.provenance.framework != "onnx":
        _keep_residuals_apart(graph)


@_keep_residuals_apart.on(ops.Add)
def _sum_before_norm(node: Node) -> Value | None:
    """The runtime would fuse the two into SkipLayerNormalization, whose CPU kernel takes twice as long as they do."""
    y = node.output
    if y.dtype != FLOAT32 or not any(isinstance(reader.op, LayerNorm) for reader in y.uses):
        return None
    is_residual = all(x.has_rank and x.rank == 3 and x.shape == y.shape for x in node.inputs)
    return ops.AddN()(*node.inputs) if is_residual else None
