"""Ops that order or match up elements: the largest few, sorting, distinct values, and one-hot codes."""

from __future__ import annotations

from math import prod

import numpy as np

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import INT64, Array, Gradients, Node, Op, Results, TensorType, Value, normalize_axis

_WORTH_SELECTING = 16  # with this many elements per wanted one, selecting first beats sorting everything


class TopK(Op):
    """The `k` largest or smallest elements on `axis`, in order, and their indices. `k` is a scalar input.

    Of equal elements the earlier comes first. NaN is larger than any number.
    """

    axis: int = -1
    largest: bool = True

    def infer(self, x: Value, k: Value) -> list[TensorType]:
        ops.require_integer(k, "k")
        (count,) = ops.sizes_in(k) if k.size == 1 else (None,)
        size = x.shape[normalize_axis(self.axis, x.rank)] if x.has_rank else None
        if isinstance(count, int) and isinstance(size, int) and count > size:
            raise GraphportError(f"cannot take the top {count} of {size} elements")
        values = ops.with_dim(x, self.axis, count)
        return [values, TensorType(INT64, values.shape)]

    def compute(self, x: Array, k: Array) -> tuple[Array, Array]:
        rows, count = np.moveaxis(x, self.axis, -1), k.item()
        size = rows.shape[-1]
        if not 0 <= count <= size:
            raise ValueError(f"cannot take the top {count} of {size} elements")
        if 0 < count * _WORTH_SELECTING <= size and not np.isnan(rows).any():
            candidates = self._select(rows, count)
            indices = np.take_along_axis(candidates, self._order(np.take_along_axis(rows, candidates, -1)), -1)
        else:
            indices = self._order(rows)[..., :count]
        indices = np.moveaxis(indices, -1, self.axis)
        return np.take_along_axis(x, indices, self.axis), indices

    def _order(self, rows: Array) -> Array:
        if not self.largest:
            return np.argsort(rows, kind="stable")
        return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1]

    def _select(self, rows: Array, count: int) -> Array:
        """The indices of the top elements, in the order in which they stand."""
        rank = rows.shape[-1] - count if self.largest else count - 1
        limit = np.partition(rows, rank)[..., rank, None]
        beyond, ties = rows > limit if self.largest else rows < limit, rows == limit
        chosen = beyond | ties & (ties.cumsum(-1) <= count - beyond.sum(-1, keepdims=True))
        return np.nonzero(chosen)[-1].reshape(*rows.shape[:-1], count)

    def gradient(self, node: Node, grad: Value, _: Value | None) -> Gradients:
        return [ops.ScatterElements(axis=self.axis)(ops.zeros_like(node.inputs[0]), node.outputs[1], grad)]


def sort(x: Value, axis: int = -1, descending: bool = False) -> Value:
    return TopK(axis=axis, largest=descending).apply(x, ops.dim(x, axis))[0]


def argsort(x: Value, axis: int = -1, descending: bool = False) -> Value:
    """Stable in both directions."""
    return TopK(axis=axis, largest=descending).apply(x, ops.dim(x, axis))[1]


def lexical_order(rows: Value) -> Value:
    """The indices that sort the rows of a matrix, the first column counting most."""

    def refine(step: Value, order: Value) -> Value:
        return ops.Gather()(order, argsort(ops.Gather()(rows[:, -1 - step], order)))

    if rows.shape[1] == 1:
        return argsort(rows[:, 0])
    return ops.repeat(ops.dim(rows, 1), refine, [ops.arange(ops.dim(rows, 0))])[0]


def invert_permutation(order: Value) -> Value:
    """Each permutation on the last axis."""
    positions = ops.BroadcastTo()(ops.arange(ops.dim(order, -1)), ops.shape_of(order))
    return ops.ScatterElements(axis=-1)(positions, order, positions)


class NthElement(Op):
    """What stands at index `n`, a scalar input, once the last axis is sorted. Ties share the gradient equally."""

    descending: bool = False

    def expand(self, x: Value, n: Value) -> Value:
        return TopK(largest=self.descending).apply(x, n + 1)[0][..., -1]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        wins = ops.cast(ops.Equal()(node.inputs[0], node.output[..., None]), grad.dtype)
        return [wins * (grad / ops.Sum(axes=(-1,))(wins))[..., None]]


def as_rows(x: Value) -> Value:
    """A matrix with one row per slice of the first axis."""
    return ops.reshape(x, [ops.dim(x, 0), ops.Prod()(ops.shape_of(x)[1:])])


class Unique(Op):
    """Groups the equal slices on the first axis, in the order of their first appearance or else `sorted`.

    Outputs: the first index of each group, the group of each slice, and the size of each group. NaN equals nothing.
    """

    sorted: bool = False
    is_differentiable = False

    def infer(self, x: Value) -> list[TensorType]:
        size = x.shape[normalize_axis(0, x.rank)] if x.has_rank else None
        return [TensorType(INT64, (None,)), TensorType(INT64, (size,)), TensorType(INT64, (None,))]

    def compute(self, x: Array) -> tuple[Array, Array, Array]:
        if x.ndim > 1:  # as numbered elements, since NumPy cannot compare rows of strings
            x = np.unique(x.ravel(), return_inverse=True, equal_nan=False)[1].reshape(len(x), prod(x.shape[1:]))
        _, first, groups, counts = np.unique(x, True, True, True, 0 if x.ndim > 1 else None, equal_nan=False)
        order = np.arange(len(first)) if self.sorted else np.argsort(first)
        return first[order], np.argsort(order)[groups.ravel()], counts[order]

    def expand(self, x: Value) -> Results:
        if not self.sorted:
            raise UnsupportedError(f"distinct values of {x.type} cannot be found")
        first, groups, counts = Unique().apply(x)
        order = lexical_order(as_rows(ops.Gather()(x, first)))
        return ops.Gather()(first, order), ops.Gather()(invert_permutation(order), groups), ops.Gather()(counts, order)


def unique(x: Value, axis: int | None = None, sorted: bool = False) -> list[Value]:
    """The distinct slices on `axis`, or the distinct elements; then the outputs of Unique."""
    if axis is None:
        x, axis = ops.reshape(x, [-1]), 0
    found = Unique(sorted=sorted).apply(ops.move_axis(x, axis, 0) if axis else x)
    return [ops.Gather(axis=axis)(x, found[0]), *found]


class OneHot(Op):
    """Inputs: indices, then the scalars depth, on and off. An index that is negative or too large gives only `off`."""

    axis: int = -1

    def expand(self, indices: Value, depth: Value, on: Value, off: Value) -> Value:
        indices = ops.expand_dims(ops.cast(indices, INT64), self.axis)
        later_axes = -1 - self.axis if self.axis < 0 else indices.rank - 1 - self.axis
        classes = ops.expand_dims(ops.arange(depth), *range(1, 1 + later_axes))
        return ops.Where()(ops.Equal()(indices, classes), on, off)


class Bucketize(Op):
    """How many of the ascending `boundaries` are at or below each float. NaN is above them all."""

    boundaries: tuple[float, ...]
    is_differentiable = False

    def expand(self, x: Value) -> Value:
        return ops.Sum(axes=(-1,))(ops.cast(~(x[..., None] < self.boundaries), INT64))

    def compute(self, x: Array) -> Array:
        return np.searchsorted(np.array(self.boundaries, x.dtype), x, "right")
