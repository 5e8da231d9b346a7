"""Local rules that remove data movement and arithmetic that does nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import Node, Value
from graphport.passes.layout import moves_data, transposed
from graphport.passes.products import number_in
from graphport.passes.rewrite import Rules, made_by, only_for, scalar_of

simplify = Rules()
RESHAPES = (ops.Reshape, ops.ExpandDims, ops.Squeeze)


def reshaped_to_type(x: Value, like: Value) -> Value | None:
    """`x` in the shape of `like`, if a constant can say that shape."""
    if not like.has_rank or 0 in like.shape or sum(not isinstance(size, int) for size in like.shape) > 1:
        return None
    return ops.reshape(x, [size if isinstance(size, int) else -1 for size in like.shape])


@simplify.on(ops.Transpose)
def merge_transposes(node: Any) -> Value | None:
    return transposed(node.inputs[0], node.op.perm) if made_by(node.inputs[0], ops.Transpose) else None


@simplify.on(ops.Transpose)
def transpose_before_expanding(node: Any) -> Value | None:
    """A 1-D convolution done in 2-D has its transposes inside the new axis; outside it they can cancel."""
    if not (expand := only_for(node.inputs[0], ops.ExpandDims)) or not expand.inputs[0].has_rank:
        return None
    perm = node.op.perm
    new = {axis % len(perm) for axis in expand.op.axes}
    kept = [axis for axis in perm if axis not in new]
    return ops.expand_dims(transposed(expand.inputs[0], _ranks(kept)), *sorted(map(perm.index, new)))


@simplify.on(ops.Squeeze)
def squeeze_before_transposing(node: Any) -> Value | None:
    if node.op.axes is None or not (transpose := only_for(node.inputs[0], ops.Transpose)):
        return None
    perm = transpose.op.perm
    gone = sorted(perm[axis] for axis in node.op.axes)
    return ops.transpose(ops.squeeze(transpose.inputs[0], *gone), _ranks([axis for axis in perm if axis not in gone]))


def _ranks(axes: list[int]) -> list[int]:
    return [sorted(axes).index(axis) for axis in axes]


@simplify.on(*RESHAPES)
def merge_reshapes(node: Node) -> Value | None:
    (x, *shape), y = node.inputs, node.output
    if before := made_by(x, RESHAPES):
        source = before.inputs[0]
        if source.has_rank and y.has_rank and source.shape == y.shape:
            return source
        if shape:
            return ops.reshape(source, shape[0])
        if isinstance(before.op, ops.Reshape):
            return reshaped_to_type(source, y)
    return reshaped_to_type(x, y) if shape and not shape[0].is_constant else None


@simplify.on(*RESHAPES)
def keep_reduced_axes(node: Node) -> Value | None:
    reduction = only_for(node.inputs[0], ops.Reduction)
    if not reduction or reduction.op.keep_dims or len(reduction.inputs) > 1 or not node.output.has_rank:
        return None
    kept = reduction.op.replace(keep_dims=True)
    return kept(*reduction.inputs) if kept.infer(*reduction.inputs).shape == node.output.shape else None


@simplify.on(ops.ShapeOf)
def shape_before_transposing(node: Node) -> Value | None:
    transpose = made_by(node.inputs[0], ops.Transpose)
    return ops.Gather()(ops.shape_of(transpose.inputs[0]), transpose.op.perm) if transpose else None


@simplify.on(ops.Cast)
def merge_casts(node: Node) -> Value | None:
    """A cast that loses nothing need not come before another."""
    if not (first := made_by(node.inputs[0], ops.Cast)) or type(first.op) is not ops.Cast:
        return None
    source, middle = first.inputs[0], first.output.dtype
    is_exact = source.dtype.kind in ("b", middle.kind) and middle.kind in "iuf" and np.can_cast(source.dtype, middle)
    is_exact |= None not in (first.output.tensor_type.content or (None,))  # sizes fit any integer that a model uses
    return ops.cast(source, node.output.dtype) if is_exact else None


@simplify.on(ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Pow)
def drop_neutral_operand(node: Node) -> Value | None:
    neutral = 0 if isinstance(node.op, ops.Add | ops.Sub) else 1
    orders = (node.inputs, node.inputs[::-1]) if isinstance(node.op, ops.Add | ops.Mul) else (node.inputs,)
    for x, other in orders:
        if other.graph is None and scalar_of(other) == neutral and _keeps_shape(x, other, node.output):
            return x
    return None


def _keeps_shape(x: Value, other: Value, result: Value) -> bool:
    return other.rank == 0 or (x.has_rank and x.shape == result.shape)


@simplify.on(ops.Add)
def subtract_in_place_of_negating(node: Node) -> Value | None:
    for x, other in (node.inputs, node.inputs[::-1]):
        if negation := only_for(other, ops.Neg):
            return x - negation.inputs[0]
    return None


@simplify.on(ops.Not)
def drop_double_negation(node: Node) -> Value | None:
    first = made_by(node.inputs[0], ops.Not)
    return first.inputs[0] if first else None


@simplify.on(ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Where, ops.Equal, ops.Maximum, ops.Minimum)
def drop_needless_broadcast(node: Node) -> Value | None:
    """An elementwise op broadcasts by itself."""
    for index, x in enumerate(node.inputs):
        if (broadcast := made_by(x, ops.BroadcastTo)) and node.output.has_rank:
            inputs = [*node.inputs[:index], broadcast.inputs[0], *node.inputs[index + 1 :]]
            if node.op.infer(*inputs).shape == node.output.shape:  # type: ignore[union-attr]
                return node.op(*inputs)
    return None


@simplify.on(ops.Gather)
def drop_index_wrapping(node: Any) -> Value | None:
    """Gather counts a negative index from the end by itself."""
    x, select = node.inputs[0], made_by(node.inputs[1], ops.Where)
    if not select or not x.has_rank:
        return None
    less, add, index = made_by(select.inputs[0], ops.Less), made_by(select.inputs[1], ops.Add), select.inputs[2]
    if not less or not add or less.inputs[0] is not index or add.inputs[0] is not index:
        return None
    bounds = [number_in(less.inputs[1]), number_in(add.inputs[1])]
    return node.op(x, index) if bounds == [0, x.shape[node.op.axis]] else None


@simplify.on(ops.Concat)
def drop_empty_parts(node: Any) -> Value | None:
    parts = [part for part in node.inputs if not (part.has_rank and part.shape[node.op.axis] == 0)]
    return node.op(*parts) if 0 < len(parts) < len(node.inputs) else None


polish = Rules()  # last of all, because the layout pass cannot see through what these make


@polish.on(ops.Transpose)
def reshape_in_place_of_transposing(node: Any) -> Value | None:
    (x,) = node.inputs
    return reshaped_to_type(x, node.output) if x.has_rank and not moves_data(x.shape, node.op.perm) else None


polish.on(*RESHAPES)(merge_reshapes)
polish.on(ops.Mul)(drop_neutral_operand)
