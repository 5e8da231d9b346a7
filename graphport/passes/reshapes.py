"""Moving reshapes out from between the ops that a runtime would fuse."""

from __future__ import annotations

from math import prod
from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Node, Value, is_static, multiply_dims
from graphport.ops.einsum import Einsum
from graphport.ops.rearranging import Interleave
from graphport.ops.upsampling import Repeat
from graphport.passes.rewrite import made_by, only_for
from graphport.passes.simplify import simplify


@simplify.on(Einsum)
def einsum_as_products(node: Node) -> Any:
    try:
        return node.op.expand(*node.inputs)
    except UnsupportedError:  # the ranks are open, so the exporter's own Einsum is the only way
        return None


@simplify.on(ops.MatMul)
def product_before_flattening(node: Node) -> Value | None:
    """A product with one matrix takes any number of leading axes, so they need not be merged for it."""
    flat, matrix = node.inputs
    reshape = made_by(flat, ops.Reshape)
    if not reshape or not (matrix.has_rank and matrix.rank == 2 and flat.has_rank and flat.rank == 2):
        return None
    x = reshape.inputs[0]
    if (
        not x.has_rank
        or x.rank < 3
        or x.shape[-1] != flat.shape[-1]
        or not is_static(matrix.shape)
        or 0 in matrix.shape
    ):
        return None
    readers = list(node.output.uses)
    is_undone = len(readers) == 1 and isinstance(readers[0].op, ops.Reshape)
    return ops.reshape(x @ matrix, [-1, matrix.shape[1]]) if is_undone else None


@simplify.on(ops.Add, ops.Sub, ops.Mul, ops.Div)
def arithmetic_before_reshaping(node: Any) -> Value | None:
    """For a constant that runs along the last axis of what was reshaped, as a bias does."""
    index = int(node.inputs[0].is_constant)
    other, reshape = node.inputs[1 - index], only_for(node.inputs[index], ops.Reshape)
    if not reshape or not other.is_constant or not reshape.inputs[0].has_rank or not reshape.output.has_rank:
        return None
    x, y = reshape.inputs[0], reshape.output
    if y.shape != node.output.shape or not x.rank or x.dtype.kind != "f":
        return None
    sizes: Any = other.shape[next((axis for axis, size in enumerate(other.shape) if size != 1), other.rank) :]
    if not sizes:
        return None
    start = y.rank - len(sizes)
    # The axis of `x` that was split into those which the constant runs along.
    run = next((end for end in range(len(sizes), 0, -1) if sizes[end - 1] != 1), 0)
    after = multiply_dims(y.shape[start + run :])
    axis = next(
        (
            a
            for a in range(x.rank - 1, -1, -1)
            if x.shape[a] == prod(sizes) and multiply_dims(x.shape[a + 1 :]) == after
        ),
        None,
    )
    if axis is None or y.shape[start : start + run] != sizes[:run] or after is None:
        return None
    moved = ops.reshape(other, [-1, *[1] * (x.rank - 1 - axis)])
    return ops.reshape(node.op(*([moved, x] if index else [x, moved])), reshape.inputs[1])


@simplify.on(ops.Elementwise)
def elementwise_before_squeezing(node: Node, *_: Any) -> Value | None:
    """Between 1-D convolutions that run in 2-D, everything then stays in 2-D."""
    if (first := node.inputs[0].node) is not None and type(first.op) is not ops.Squeeze:
        return None
    squeezes = [made_by(x, ops.Squeeze) for x in node.inputs if not x.is_constant]
    if not squeezes or not all(squeezes) or not node.output.has_rank or node.output.rank != 3:
        return None
    op = squeezes[0].op
    if op.axes is None or len(op.axes) != 1 or any(s.op != op or s.output.rank != 3 for s in squeezes):
        return None

    def unsqueezed(x: Value) -> Value:
        if x.node:
            return x.node.inputs[0]
        return ops.expand_dims(ops.expand_dims(x, *range(3 - x.rank)), *op.axes) if x.rank else x

    return op(node.op(*map(unsqueezed, node.inputs)))


@simplify.on(ops.Reshape)
def repeat_from_tile(node: Node) -> Value | None:
    """Upsampling is often a new axis, tiled and merged with the one before it."""
    tile = only_for(node.inputs[0], ops.Tile)
    if not tile or not tile.inputs[1].is_constant or not (tile.inputs[0].has_rank and node.output.has_rank):
        return None
    expanded, counts = tile.inputs[0], tile.inputs[1].constant.tolist()
    axes = [axis for axis, count in enumerate(counts) if count != 1]
    if len(axes) != 1 or not axes[0] or expanded.shape[axes[0]] != 1 or counts[axes[0]] < 1:
        return None
    x, repeat = ops.squeeze(expanded, axes[0]), Repeat(counts=tuple(counts[: axes[0] - 1] + counts[axes[0] :]))
    return repeat(x) if repeat.infer(x).shape == node.output.shape else None


@simplify.on(Repeat)
def merge_repeats(node: Any) -> Value | None:
    first = only_for(node.inputs[0], Repeat)
    return (
        Repeat(counts=tuple(a * b for a, b in zip(first.op.counts, node.op.counts)))(*first.inputs) if first else None
    )


@simplify.on(ops.Reshape)
def interleave_from_transpose(node: Node) -> Value | None:
    """The layout pass can move a transpose through the one op, but not through the reshapes that spell it."""
    swap = only_for(node.inputs[0], ops.Transpose)
    split = swap and only_for(swap.inputs[0], ops.Reshape)
    if not split or not all(value.has_rank for value in (split.inputs[0], split.output, node.output)):
        return None
    x, runs = split.inputs[0], split.output.shape
    moved = [axis for axis, source in enumerate(swap.op.perm) if axis != source]
    if len(moved) != 2 or moved[1] != moved[0] + 1 or not is_static(pair := runs[moved[0] : moved[1] + 1]):
        return None
    is_whole = x.shape == node.output.shape == (*runs[: moved[0]], prod(pair), *runs[moved[1] + 1 :])
    return Interleave(axis=moved[0], groups=pair[0])(x) if is_whole and prod(pair) else None
