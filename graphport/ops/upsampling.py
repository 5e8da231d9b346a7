"""Repeating each element: upsampling by whole factors."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.ir import Array, Gradients, Node, TensorType, Value, multiply_dims


class Repeat(ops.Rearrangement):
    """Each element becomes a block with `counts[axis]` copies along each axis."""

    counts: tuple[int, ...]

    def simplify(self, x: Value) -> Value | None:
        return x if set(self.counts) <= {1} else None

    def infer(self, x: Value) -> TensorType:
        return TensorType(x.dtype, tuple(map(multiply_dims, zip(x.shape, self.counts, strict=True))))

    def expand(self, x: Value) -> Value:
        for axis, count in enumerate(self.counts):
            if count != 1:
                sizes = ops.dims(x)
                copies = ops.Tile()(
                    ops.expand_dims(x, axis + 1), [*[1] * (axis + 1), count, *[1] * (x.rank - axis - 1)]
                )
                x = ops.reshape(copies, [*sizes[:axis], sizes[axis] * count, *sizes[axis + 1 :]])
        return x

    def compute(self, x: Array) -> Array:
        for axis, count in enumerate(self.counts):
            x = x.repeat(count, axis) if count != 1 else x
        return x

    def gradient(self, node: Node, grad: Value) -> Gradients:
        blocks = ops.reshape(grad, [size for pair in zip(ops.dims(node.inputs[0]), self.counts) for size in pair])
        return [ops.Sum(axes=tuple(range(1, blocks.rank, 2)))(blocks)]

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value) -> Value:
        return Repeat(counts=tuple(self.counts[axis] for axis in perm))(x)
