"""Moving elements along an axis, and checking a shape."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, Array, Gradients, Node, TensorType, Value, merge_dims, normalize_axis


def roll(x: Value, shift: Value, axis: int) -> Value:
    """Moves the slices on `axis` forward by an int64 scalar; those that fall off the end come in at the start."""
    if shift.content == (0,):
        return x
    size = ops.dim(x, axis)
    return ops.Gather(axis=axis)(x, (ops.arange(size) - shift) % ops.Maximum()(size, 1))


class ReverseSequence(ops.Rearrangement):
    """Reverses the first `lengths[i]` steps on `time_axis` of entry `i` on `batch_axis`."""

    batch_axis: int
    time_axis: int

    def infer(self, x: Value, lengths: Value) -> TensorType:
        ops.require_integer(lengths, "a length")
        return TensorType(x.dtype, x.tensor_type.shape)

    def batch_then_time(self, rank: int) -> list[int]:
        """The permutation that brings the two axes to the front."""
        front = [normalize_axis(axis, rank) for axis in (self.batch_axis, self.time_axis)]
        return front + [axis for axis in range(rank) if axis not in front]

    def expand(self, x: Value, lengths: Value) -> Value:
        perm = self.batch_then_time(x.rank)
        steps, lengths = ops.arange(ops.dim(x, self.time_axis)), ops.cast(lengths, INT64)[:, None]
        sources = ops.Where()(steps < lengths, lengths - 1 - steps, steps)
        return ops.transpose(ops.batched_gather_nd(ops.transpose(x, perm), sources[..., None], 1), ops.inverse(perm))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self(grad, node.inputs[1])]


class Interleave(ops.Rearrangement):
    """Cuts `axis` into `groups` equal runs, and takes an element from each in turn: a channel shuffle."""

    axis: int
    groups: int

    def infer(self, x: Value) -> TensorType:
        return TensorType(x.dtype, x.shape)

    def expand(self, x: Value) -> Value:
        sizes, axis = ops.dims(x), self.axis
        runs = ops.reshape(x, [*sizes[:axis], self.groups, x.static_dim(axis) // self.groups, *sizes[axis + 1 :]])
        return ops.reshape_like(ops.move_axis(runs, axis, axis + 1), x)

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value) -> Value:
        return self.replace(axis=perm.index(self.axis))(x)


class EnsureShape(ops.Rearrangement):
    """Its input, which is declared to have this shape. None stands for any size."""

    shape: tuple[int | None, ...]

    def simplify(self, x: Value) -> Value | None:
        return x if self.infer(x).shape == x.tensor_type.shape else None

    def infer(self, x: Value) -> TensorType:
        if not x.has_rank:
            return TensorType(x.dtype, self.shape)
        if x.rank != len(self.shape):
            raise GraphportError(f"{x.type} does not have the shape {list(self.shape)}")
        return TensorType(x.dtype, tuple(map(merge_dims, x.shape, self.shape)))

    def compute(self, x: Array) -> Array:
        if x.ndim != len(self.shape) or any(wanted not in (None, size) for wanted, size in zip(self.shape, x.shape)):
            raise ValueError(f"expected the shape {list(self.shape)}, not {list(x.shape)}")
        return x

    def expand(self, x: Value) -> Value:
        return ops.reshape(x, [ops.dim(x, axis) if size is None else size for axis, size in enumerate(self.shape)])

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad]
