"""Storing weights as float16, and computing in it where that is harmless."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import FLOAT16, FLOAT32, Graph, Node, Results, TensorType, Value
from graphport.passes.rewrite import sweep
from graphport.passes.simplify import simplify

_SMALLEST_WEIGHT = 64  # elements; smaller constants are settings such as an epsilon, and save nothing
# Products gain most from float16. Norms, softmax, reductions, exponentials and all the rest stay in float32.
_PRODUCTS = ("conv", "conv_transpose", "mat_mul")
_HARMLESS = ("max_pool", "relu", "relu6")


def to_float16(graph: Graph) -> None:
    """The interface stays float32. Run it after the other passes, which would fold its casts away."""
    halves: dict[Value, Value | None] = {}
    widened: dict[Value, Value] = {}

    def half_of(x: Value) -> Value | None:
        """The float16 form of `x`, if it has one at no cost."""
        if not x.is_constant:
            return (
                x.node.inputs[0]
                if x.node and isinstance(x.op, ops.Cast) and x.node.inputs[0].dtype == FLOAT16
                else None
            )
        if x not in halves:
            halves[x] = ops.cast(x, FLOAT16) if _fits_float16(x) else None
        return halves[x]

    def run_in_half(node: Node, singles: list[Value]) -> bool:
        op = node.op
        if op.name in _PRODUCTS:
            return any(x.is_constant for x in singles) and all(half_of(x) is not None for x in singles if x.is_constant)
        is_harmless = op.moved_inputs != 0 or op.name in _HARMLESS
        is_harmless |= isinstance(op, ops.Add) and any(x.is_constant for x in singles)
        is_scalar = all(x.is_constant and not _is_weight(x) for x in singles)
        return is_harmless and not is_scalar and all(half_of(x) is not None for x in singles)

    def rule(node: Node) -> Results | None:
        singles = [x for x in node.inputs if isinstance(x.type, TensorType) and x.dtype == FLOAT32]
        if not singles or isinstance(node.op, ops.Cast):
            return None
        if run_in_half(node, singles):
            inputs = [
                x if x not in singles else ops.cast(x, FLOAT16) if (h := half_of(x)) is None else h for x in node.inputs
            ]
            return [ops.cast(y, FLOAT32) for y in node.op.apply(*inputs)]
        for x in filter(_is_weight, singles):
            if x not in widened and (half := half_of(x)) is not None:
                (widened[x],) = graph.append(ops.Cast(dtype=FLOAT32), [half], [x.type])
        if widened.keys().isdisjoint(singles):
            return None
        return graph.append(node.op, [widened.get(x, x) for x in node.inputs], [y.type for y in node.outputs])

    sweep(graph, rule, to_float16)
    simplify(graph)


def _is_weight(x: Value) -> bool:
    return x.is_constant and (x.size or 0) >= _SMALLEST_WEIGHT


def _fits_float16(x: Value) -> bool:
    """Neither too large for it, nor so small throughout that it would lose most digits."""
    data, limits = x.constant, np.finfo(FLOAT16)
    largest = max(data.max(initial=0), -data.min(initial=0))
    return bool(largest == 0 or limits.smallest_normal * 16 <= largest <= limits.max)
