"""Recognising the trace, which frameworks spell as the sum of a diagonal."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import Value
from graphport.ops.diagonal import MatrixDiagPart, Trace
from graphport.passes.rewrite import Rules, only_for

recover_traces = Rules()


@recover_traces.on(ops.Sum)
def sum_of_diagonal(node: Any) -> Value | None:
    x, part = node.inputs[0], only_for(node.inputs[0], MatrixDiagPart)
    if not part or part.op.low or part.op.high or node.op.keep_dims:
        return None
    is_last_axis = node.op.axes == (-1,) or (x.has_rank and node.op.axes == (x.rank - 1,))
    return Trace()(part.inputs[0]) if is_last_axis else None
