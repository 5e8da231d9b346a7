"""Gathers and scatters. A negative index counts from the end; one out of range is an error."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, Array, Gradients, Node, Op, TensorType, Value, any_rank, normalize_axis
from graphport.ops.families import Rearrangement, common_dtype, require_integer

_COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


class Gather(Rearrangement):
    """Takes slices along `axis`, which gives way to the axes of `indices`."""

    axis: int = 0

    @any_rank
    def infer(self, x: Value, indices: Value) -> TensorType:
        require_integer(indices, "an index")
        axis = normalize_axis(self.axis, x.rank)
        return TensorType(x.dtype, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def compute(self, x: Array, indices: Array) -> Array:
        if indices.ndim == 0:
            return x[(slice(None),) * (self.axis % x.ndim) + (int(indices), ...)]
        return x[(slice(None),) * (self.axis % x.ndim) + (indices,)]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self.spread(grad, *node.inputs)]

    def spread(self, grad: Value, x: Value, indices: Value) -> Value:
        """The gradient of `x`."""
        axis, sizes = self.axis % x.rank, ops.dims(x)
        rows = ops.reshape(grad, [*sizes[:axis], ops.size_of(indices), *sizes[axis + 1 :]])
        return add_at(rows, ops.reshape(indices, [-1]), sizes[axis], axis)


def add_at(rows: Value, indices: Value, size: Value, axis: int) -> Value:
    """The opposite of a Gather with a vector of indices: adds slices of `rows` into zeros with `size` on `axis`."""
    rows = ops.move_axis(rows, axis, 0)
    zeros = ops.full([size, *ops.dims(rows)[1:]], 0, rows.dtype)
    return ops.move_axis(ScatterNd(reduction="add")(zeros, ops.expand_dims(indices, -1), rows), 0, axis)


def position_along(x: Value, axis: int) -> Value:
    """Each element's index on `axis`, in a shape that broadcasts against `x`."""
    return ops.expand_dims(ops.arange(ops.dim(x, axis)), *range(1, x.rank - normalize_axis(axis, x.rank)))


class GatherNd(Rearrangement):
    """The last axis of `indices` holds coordinates into the leading axes of `x`."""

    @any_rank
    def infer(self, x: Value, indices: Value) -> TensorType:
        require_integer(indices, "an index")
        depth = indices.shape[normalize_axis(-1, indices.rank)]
        if isinstance(depth, int) and depth > x.rank:
            raise GraphportError(f"coordinates of length {depth} do not fit {x.type}")
        return TensorType(x.dtype, (*indices.shape[:-1], *x.shape[depth:]) if isinstance(depth, int) else None)

    def compute(self, x: Array, indices: Array) -> Array:
        if indices.shape[-1] == 0:
            return np.broadcast_to(x, indices.shape[:-1] + x.shape)
        return x[(*np.moveaxis(indices, -1, 0), ...)]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, indices = node.inputs
        return [ScatterNd(reduction="add")(ops.zeros_like(x), indices, grad)]


def batched_gather_nd(x: Value, indices: Value, batch_dims: int) -> Value:
    """GatherNd in which the first `batch_dims` axes of `x` and `indices` correspond."""
    shape = [*ops.dims(indices)[:-1], 1] if batch_dims else []
    batch = [ops.BroadcastTo()(position_along(indices, axis), shape) for axis in range(batch_dims)]
    return GatherNd()(x, ops.concat([*batch, ops.cast(indices, INT64)], -1))


class GatherElements(Rearrangement):
    """The result has the shape of `indices`, each of which replaces its own position on `axis`."""

    axis: int = 0

    def infer(self, x: Value, indices: Value) -> TensorType:
        require_integer(indices, "an index")
        return TensorType(x.dtype, indices.tensor_type.shape)

    def expand(self, x: Value, indices: Value) -> Value:
        return GatherNd()(x, _coordinates(indices, self.axis))

    def compute(self, x: Array, indices: Array) -> Array:
        key: list[Any] = list(np.indices(indices.shape, sparse=True))
        key[self.axis] = indices
        return x[tuple(key)]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, indices = node.inputs
        return [ScatterElements(axis=self.axis, reduction="add")(ops.zeros_like(x), indices, grad)]


def _coordinates(indices: Value, axis: int) -> Value:
    columns = [ops.BroadcastTo()(position_along(indices, a), ops.shape_of(indices)) for a in range(indices.rank)]
    columns[axis] = ops.cast(indices, INT64)
    return ops.stack(columns, -1)


class ScatterNd(Op):
    """`x` with `updates` written where GatherNd would read.

    `reduction` is "add", "mul", "max", "min", or "none", with which the last of repeated indices wins.
    """

    reduction: str = "none"

    def infer(self, x: Value, indices: Value, updates: Value) -> TensorType:
        require_integer(indices, "an index")
        return TensorType(common_dtype(x, updates), x.tensor_type.shape)

    def compute(self, x: Array, indices: Array, updates: Array) -> Array:
        depth, count = indices.shape[-1], prod(indices.shape[:-1])
        result = x.copy()
        rows = updates.reshape(count, *x.shape[depth:])
        key: Any = (np.zeros(count, INT64), *indices.reshape(count, depth).T)
        if self.reduction == "none":
            result[None][key] = rows
        else:
            _COMBINE[self.reduction].at(result[None], key, rows)
        return result

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, indices, updates = node.inputs
        if self.reduction == "add":
            return [grad, None, lambda: GatherNd()(grad, indices)]
        if self.reduction == "none":
            return [lambda: self(grad, indices, ops.zeros_like(updates)), None, lambda: GatherNd()(grad, indices)]
        add = ScatterNd(reduction="add")
        if self.reduction == "mul":
            is_zero = ops.Equal()(updates, 0)
            zeros, safe = ops.cast(is_zero, x.dtype), ops.Where()(is_zero, 1, updates)
            other_zeros = GatherNd()(add(ops.zeros_like(x), indices, zeros), indices) - zeros
            others = ops.Where()(other_zeros > 0, 0, GatherNd()(self(x, indices, safe) * grad, indices) / safe)
            return [self(grad, indices, updates), None, others]
        # Ties share the gradient equally.
        x_wins = ops.cast(ops.Equal()(x, node.output), x.dtype)
        update_wins = ops.cast(ops.Equal()(updates, GatherNd()(node.output, indices)), x.dtype)
        share = grad / add(x_wins, indices, update_wins)
        return [share * x_wins, None, GatherNd()(share, indices) * update_wins]


class ScatterElements(Op):
    """`x` with `updates` written where GatherElements would read."""

    axis: int = 0
    reduction: str = "none"

    def infer(self, x: Value, indices: Value, updates: Value) -> TensorType:
        return ScatterNd().infer(x, indices, updates)

    def expand(self, x: Value, indices: Value, updates: Value) -> Value:
        return ScatterNd(reduction=self.reduction)(x, _coordinates(indices, self.axis), updates)


class NonZero(Op):
    """The coordinates of the elements that are not zero, one row each, in row-major order."""

    is_differentiable = False

    def infer(self, x: Value) -> TensorType:
        return TensorType(INT64, (None, x.rank if x.has_rank else None))

    def compute(self, x: Array) -> Array:
        return np.argwhere(x)


def compress(x: Value, keep: Value, axis: int = 0) -> Value:
    """The slices on `axis` for which the boolean vector `keep` holds."""
    return Gather(axis=axis)(x, ops.reshape(NonZero()(keep), [-1]))
