"""Reductions."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Value, is_float
from graphport.mappings import Attr, Input, emit, target
from graphport.mappings.onnx import row, writes

_KINDS: dict[type[ops.Reduction], str] = {
    ops.Sum: "ReduceSum",
    ops.Prod: "ReduceProd",
    ops.Max: "ReduceMax",
    ops.Min: "ReduceMin",
    ops.Mean: "ReduceMean",
}

row("CumSum", op=ops.CumSum, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))
row("ArgMax", op=ops.ArgMax, axis=Attr("axis"), keep_dims=Attr("keepdims"), last=Attr("select_last_index"))
row("ArgMin", op=ops.ArgMin, axis=Attr("axis"), keep_dims=Attr("keepdims"), last=Attr("select_last_index"))


def emit_reduction(kind: str, op: ops.Reduction, x: Value, axes: Value | None = None) -> Value:
    """Axes are made non-negative, because ONNX Runtime ignores negative ones when the input is empty."""
    if op.axes == () or x.tensor_type.shape == ():
        return x
    takes_input = kind == "ReduceSum" or target().opset >= 18
    if axes is None and (op.axes is None or x.has_rank or min(op.axes) >= 0):
        static = op.axes and (op.resolved_axes(x.rank) if x.has_rank else op.axes)
        return (
            emit(kind, x, static, keepdims=op.keep_dims)
            if takes_input
            else emit(kind, x, axes=static, keepdims=op.keep_dims)
        )
    target().require_opset(0 if takes_input else 18)
    axes = ops.vector(op.axes or [axes])
    axes = ops.Where()(axes < 0, axes + ops.rank_of(x), axes)
    return emit(kind, x, axes, keepdims=op.keep_dims, noop_with_empty_axes=1)


@writes(ops.Sum, "ReduceSum")
@writes(ops.Prod, "ReduceProd")
def write_reduction(op: ops.Reduction, x: Value, axes: Value | None = None) -> Value:
    return emit_reduction(_KINDS[type(op)], op, x, axes)


@writes(ops.Max, "ReduceMax")
@writes(ops.Min, "ReduceMin")
def write_extremum(op: ops.Extremum, x: Value, axes: Value | None = None) -> Value:
    found = emit_reduction(_KINDS[type(op)], op, x, axes)
    if not is_float(x.dtype) or target().source == "onnx":
        return found
    # ONNX Runtime skips over NaN. The sum of absolute values is NaN exactly when an element is.
    total = emit_reduction("ReduceL1", op, x, axes)
    return ops.Where()(ops.IsNan()(total), total, found)


@writes(ops.Mean, "ReduceMean")
def write_mean(op: ops.Mean, x: Value, *axes: Value) -> Value | None:
    if target().source != "onnx":
        # The mean of nothing is NaN, where ONNX Runtime says 0.
        count = op.count(x, *axes)
        if not (is_float(x.dtype) and count.is_constant and count.constant):
            return None
    return emit_reduction("ReduceMean", op, x, *axes)
