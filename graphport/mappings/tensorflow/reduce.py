"""Reductions."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import BOOL, Value, highest, is_float, is_integer, lowest
from graphport.mappings import Attr, Input, SourceNode, emit
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops.complex import Conj

_MOST_SEARCHED_AXES = 7

row("Sum", op=ops.Sum, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Prod", op=ops.Prod, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Max", op=ops.Max, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Min", op=ops.Min, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Mean", op=ops.Mean, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("All", op=ops.AllOf, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Any", op=ops.AnyOf, axes=Input(1), keep_dims=Attr("keep_dims"), export=False)
row("Cumsum", op=ops.CumSum, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))


@reads("EuclideanNorm", op=ops.Sum)
def read_euclidean_norm(node: SourceNode, x: Value, axes: Value) -> Value:
    if is_integer(x.dtype):
        raise UnsupportedError("the norm of integers is not supported")
    return ops.Sqrt()(ops.Sum(keep_dims=node["keep_dims"])(x * Conj()(x), ops.vector([axes])))


@reads("ArgMax", "ArgMin", op=(ops.ArgMax, ops.ArgMin), axis=Input(1))
def read_arg_extremum(node: SourceNode, x: Value, axis: Value) -> list[Value]:
    """Here NaN never wins."""
    op, worst = (ops.ArgMax(), lowest(x.dtype)) if node.kind == "ArgMax" else (ops.ArgMin(), highest(x.dtype))
    return ops.apply_with(op, "axis", axis, ops.Where()(ops.IsNan()(x), worst, x) if is_float(x.dtype) else x)


@writes(ops.Sum, "Sum")
@writes(ops.Prod, "Prod")
@writes(ops.Max, "Max")
@writes(ops.Min, "Min")
@writes(ops.Mean, "Mean")
@writes(ops.AllOf, "All")
@writes(ops.AnyOf, "Any")
def write_reduction(op: ops.Reduction, x: Value, *axes: Value) -> Value | None:
    if (x.has_rank and x.rank == 0) or (op.axes == () and not axes):
        return x
    if isinstance(op, ops.Mean) and is_integer(x.dtype):  # TensorFlow's sum would overflow
        return None
    if isinstance(op, ops.Extremum) and x.dtype == BOOL:
        return (ops.AnyOf if isinstance(op, ops.Max) else ops.AllOf)(**op.settings)(x, *axes)
    if axes:
        reduced = ops.compress(ops.arange(ops.rank_of(x)), ops.axis_mask(axes[0], ops.rank_of(x)))  # none repeats
    elif x.has_rank:
        reduced = ops.vector(op.resolved_axes(x.rank))
    else:
        reduced = ops.arange(ops.rank_of(x)) if op.axes is None else ops.vector(op.axes)
    return emit(op.name.capitalize(), x, reduced, keep_dims=op.keep_dims)


@writes(ops.ArgMax, "ArgMax")
@writes(ops.ArgMin, "ArgMin")
def write_arg_extremum(op: ops.ArgExtremum, x: Value) -> Value:
    if op.keep_dims:
        return ops.expand_dims(op.replace(keep_dims=False)(x), op.axis)
    if op.last:
        return ops.dim(x, op.axis) - 1 - op.replace(last=False)(ops.reverse(x, op.axis))
    if x.has_rank and x.rank > _MOST_SEARCHED_AXES:
        rows = ops.move_axis(x, op.axis, -1)
        return ops.reshape(op.replace(axis=1)(ops.reshape(rows, [-1, ops.dim(rows, -1)])), ops.shape_of(rows)[:-1])
    return emit(type(op).__name__, x, op.axis)
