"""Reductions."""

from __future__ import annotations

from collections.abc import Callable

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, Value, is_float, is_static
from graphport.mappings import Attr, Input, SourceNode, emit, result_types, target
from graphport.mappings.onnx import reads, row, writes
from graphport.mappings.onnx.integers import exact_product, exact_sum, needs_exact_form
from graphport.ops.cumprod import CumProd

_KINDS: dict[type[ops.Reduction], str] = {
    ops.Sum: "ReduceSum",
    ops.Prod: "ReduceProd",
    ops.Max: "ReduceMax",
    ops.Min: "ReduceMin",
    ops.Mean: "ReduceMean",
}

row("CumProd", op=CumProd, since=26, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))
row("CumSum", op=ops.CumSum, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))
for _kind, _op in (("ArgMax", ops.ArgMax), ("ArgMin", ops.ArgMin)):
    row(_kind, op=_op, since=12, axis=Attr("axis"), keep_dims=Attr("keepdims"), last=Attr("select_last_index"))
    row(_kind, op=_op, until=11, export=False, axis=Attr("axis"), keep_dims=Attr("keepdims"))

Reducer = Callable[..., Value]


def _reducer(node: SourceNode, x: Value, axes: Value | None) -> Reducer:
    """A function `(kind, value, keep_dims=the node's)` that reduces over the node's axes."""
    none_means_all = not node.get("noop_with_empty_axes")
    static, late = node.get("axes") or (None if none_means_all else ()), []
    if axes is not None and axes.size != 0:
        if axes.size is None and none_means_all:
            axes = ops.vector([axes, ops.arange(ops.Where()(ops.size_of(axes) > 0, 0, ops.rank_of(x)))])
        static, late = None, [axes]

    def reduce(kind: type[ops.Reduction], value: Value, keep_dims: bool = bool(node["keepdims"])) -> Value:
        return kind(axes=static, keep_dims=keep_dims)(value, *late)

    return reduce


def _reads_reduction(kind: str, op: type[ops.Reduction]) -> None:
    @reads(kind, op=op)
    def read(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
        return _reducer(node, x, axes)(op, x)


for _reduction, _kind in _KINDS.items():
    _reads_reduction(_kind, _reduction)
_reads_reduction("ReduceL1", ops.Asum)


@reads("ReduceSumSquare", op=ops.Sum)
def read_sum_square(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
    return _reducer(node, x, axes)(ops.Sum, x * x)


def _as_wide_float(x: Value) -> Value:
    return ops.cast(x, FLOAT32 if is_float(x.dtype) and x.dtype != FLOAT64 else FLOAT64)


@reads("ReduceL2", op=ops.Sum)
def read_l2(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
    return ops.cast(ops.Sqrt()(read_sum_square(node, _as_wide_float(x), axes)), x.dtype)


@reads("ReduceLogSum", op=ops.Sum)
def read_log_sum(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
    return ops.cast(ops.Log()(_reducer(node, x, axes)(ops.Sum, _as_wide_float(x))), x.dtype)


@reads("ReduceLogSumExp", op=ops.Sum)
def read_log_sum_exp(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
    reduce, wide = _reducer(node, x, axes), _as_wide_float(x)
    peak = ops.StopGradient()(reduce(ops.Max, wide, keep_dims=True))
    shift = ops.Where()(ops.IsFinite()(peak), peak, 0)
    total = ops.Log()(reduce(ops.Sum, ops.Exp()(wide - shift)))
    return ops.cast(total + ops.reshape_like(shift, total), x.dtype)


def emit_reduction(kind: str, op: ops.Reduction, x: Value, axes: Value | None = None) -> Value:
    """Axes are made non-negative, because ONNX Runtime ignores negative ones when the input is empty."""
    if op.axes == () or x.tensor_type.shape == ():
        return x
    takes_input = kind == "ReduceSum" or target().opset >= 18
    out = result_types()[0]._replace(dtype=x.dtype)
    if axes is None and (op.axes is None or x.has_rank or min(op.axes) >= 0):
        static = op.axes and (op.resolved_axes(x.rank) if x.has_rank else op.axes)
        return (
            emit(kind, x, static, out=out, keepdims=op.keep_dims)
            if takes_input
            else emit(kind, x, axes=static, out=out, keepdims=op.keep_dims)
        )
    target().require_opset(0 if takes_input else 18)
    axes = ops.vector(op.axes or [axes])
    axes = ops.Where()(axes < 0, axes + ops.rank_of(x), axes)
    return emit(kind, x, axes, out=out, keepdims=op.keep_dims, noop_with_empty_axes=1)


@writes(ops.Sum, "ReduceSum")
def write_sum(op: ops.Sum, x: Value, axes: Value | None = None) -> Value:
    def add_up(terms: Value) -> Value:
        return emit_reduction("ReduceSum", op, terms, axes)

    return exact_sum(x, add_up) if needs_exact_form(x) else add_up(x)


@writes(ops.Prod, "ReduceProd")
def write_prod(op: ops.Prod, x: Value, axes: Value | None = None) -> Value:
    if not needs_exact_form(x) or x.tensor_type.shape == ():
        return emit_reduction("ReduceProd", op, x, axes)
    return ops.reshape_like(exact_product(op, x, axes), emit_reduction("ReduceSum", op, ops.cast(x, FLOAT32), axes))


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
    is_spatial = not axes and x.has_rank and x.rank == 4 and op.resolved_axes(4) == (2, 3)
    if is_spatial and x.dtype == FLOAT32 and is_static(x.shape[1:]) and 0 not in x.shape and target().source != "onnx":
        # ONNX Runtime keeps its blocked layout through this op.
        pooled = emit("GlobalAveragePool", x, out=op.replace(keep_dims=True).infer(x))
        return pooled if op.keep_dims else ops.squeeze(pooled, 2, 3)
    if target().source != "onnx":
        # The mean of nothing is NaN, where ONNX Runtime says 0.
        count = op.count(x, *axes)
        if not (is_float(x.dtype) and count.is_constant and count.constant):
            return None
    return emit_reduction("ReduceMean", op, x, *axes)
