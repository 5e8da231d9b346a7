"""Reductions, and sums along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from graphport import ops
from graphport.ir import (
    INT64,
    Array,
    Dim,
    Gradients,
    Node,
    Op,
    TensorType,
    Value,
    any_rank,
    highest,
    is_integer,
    lowest,
    multiply_dims,
    normalize_axes,
    normalize_axis,
)
from graphport.ops.families import require_integer


class Reduction(Op, abstract=True):
    """The output has the input's dtype. The axes are the property or a second input; with neither, all of them."""

    axes: tuple[int, ...] | None = None
    keep_dims: bool = False

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        """The result with the reduced axes kept."""
        raise NotImplementedError

    def partial(self, node: Node, grad: Value) -> Value:
        """The gradient of `x`, given the incoming one with the reduced axes kept. It is broadcast to `x`."""
        raise NotImplementedError

    def simplify(self, x: Value, axes: Value | None = None) -> Value | None:
        if axes is not None:
            require_integer(axes, "an axis")
            if axes.is_constant or axes.size == 0:
                return self.replace(axes=axes.content)(x)
        return None

    def with_runtime(self, key: str, axes: Value, x: Value) -> Value:
        return self.replace(axes=None)(x, axes)

    def resolved_axes(self, rank: int) -> tuple[int, ...]:
        return tuple(range(rank)) if self.axes is None or rank == 0 else normalize_axes(self.axes, rank)

    @any_rank
    def infer(self, x: Value, axes: Value | None = None) -> TensorType:
        if axes is not None:
            if self.keep_dims or x.rank == 0:
                return TensorType(x.dtype, tuple([1 if size == 1 else None for size in x.shape]))
            count = len(axes.content)
            return TensorType(x.dtype, (None,) * (x.rank - count) if count <= x.rank else None)
        if self.axes is None and not self.keep_dims:
            return TensorType(x.dtype, ())
        reduced = self.resolved_axes(x.rank)
        if self.keep_dims:
            return TensorType(x.dtype, tuple([1 if axis in reduced else size for axis, size in enumerate(x.shape)]))
        return TensorType(x.dtype, tuple([size for axis, size in enumerate(x.shape) if axis not in reduced]))

    def compute(self, x: Array, axes: Array | None = None) -> Array:
        reduced = (self if axes is None else self.replace(axes=axes.ravel().tolist())).resolved_axes(x.ndim)
        result = np.asarray(self.reduce(x, reduced))
        return result if self.keep_dims else result.squeeze(reduced)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x = node.inputs[0]
        return [ops.BroadcastTo()(self.partial(node, self.kept(node, grad)), ops.shape_of(x))]

    def kept(self, node: Node, reduced: Value) -> Value:
        """Something with the output's shape, with the reduced axes put back."""
        x, *axes = node.inputs
        if self.keep_dims or self.axes == ():
            return reduced
        if self.axes and not x.has_rank:
            axes = [ops.vector(self.axes)]
        if axes:
            return ops.reshape(reduced, ops.Where()(ops.axis_mask(axes[0], ops.rank_of(x)), 1, ops.shape_of(x)))
        return reduced if self.axes is None else ops.expand_dims(reduced, *self.resolved_axes(x.rank))

    def alike(self, kind: type[Reduction], node: Node, x: Value) -> Value:
        """Another reduction over the node's axes, which it keeps."""
        return kind(axes=self.axes, keep_dims=True)(x, *node.inputs[1:])

    def layout_inputs(self, node: Node) -> int:
        return int(len(node.inputs) == 1)

    def permuted(self, perm: Sequence[int], x: Value) -> Value:
        reduced = self.resolved_axes(len(perm))
        result = self.replace(axes=sorted(perm.index(axis) for axis in reduced))(x)
        if self.keep_dims or not reduced:
            return result
        return ops.transpose(result, ops.inverse([axis for axis in perm if axis not in reduced]))


class Sum(Reduction):
    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.sum(axes, x.dtype, keepdims=True)

    def partial(self, node: Node, grad: Value) -> Value:
        return grad


class Prod(Reduction):
    def infer_content(self, x: Array, axes: Array | None = None) -> Dim:
        return multiply_dims(x.tolist()) if axes is None and x.ndim == 1 and self.axes != () else None

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.prod(axes, x.dtype, keepdims=True)

    def partial(self, node: Node, grad: Value) -> Value:
        """The product of the other elements. Zeros are set apart, so that nothing is divided by them."""
        x = node.inputs[0]
        is_zero = ops.Equal()(x, 0)
        flags, zeros, nonzeros = ops.cast(is_zero, x.dtype), ops.Where()(is_zero, x, 0), ops.Where()(is_zero, 1, x)
        other_count = self.alike(Sum, node, flags) - flags
        # A lone other zero enters as itself, so that the second derivative sees it.
        lone_zero = ops.Where()(ops.Equal()(other_count, 1), self.alike(Sum, node, zeros) - zeros, 0)
        zero_factor = ops.Where()(ops.Equal()(other_count, 0), 1, lone_zero)
        return grad * zero_factor * (self.alike(Prod, node, nonzeros) / nonzeros)


class Extremum(Reduction, abstract=True):
    """NaN wins, and ties share the gradient equally."""

    def partial(self, node: Node, grad: Value) -> Value:
        x = node.inputs[0]
        wins = ops.cast(ops.Equal()(x, self.kept(node, node.output)), x.dtype)
        return wins * (grad / self.alike(Sum, node, wins))


class Max(Extremum):
    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.max(axes, keepdims=True, initial=lowest(x.dtype))


class Min(Extremum):
    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.min(axes, keepdims=True, initial=highest(x.dtype))


class DerivedReduction(Reduction, abstract=True):
    """A reduction that is only an expansion, from which it also takes `compute` and `gradient`."""

    compute = Op.compute
    gradient = Op.gradient

    def of(self, kind: type[Reduction], x: Value, *axes: Value) -> Value:
        return kind(axes=self.axes, keep_dims=self.keep_dims)(x, *axes)


class Amax(DerivedReduction):
    """The largest absolute value."""

    def expand(self, x: Value, *axes: Value) -> Value:
        return self.of(Max, abs(x), *axes)


class Amin(DerivedReduction):
    """The smallest absolute value."""

    def expand(self, x: Value, *axes: Value) -> Value:
        return self.of(Min, abs(x), *axes)


class Asum(DerivedReduction):
    """The sum of the absolute values."""

    def expand(self, x: Value, *axes: Value) -> Value:
        return self.of(Sum, abs(x), *axes)


class Mean(Reduction):
    """Integers round toward zero. The mean of nothing is NaN for real floats, and else 0."""

    def count(self, x: Value, *axes: Value) -> Value:
        """How many elements go into each mean."""
        if axes:
            return Prod()(ops.Where()(ops.axis_mask(axes[0], ops.rank_of(x)), ops.shape_of(x), 1))
        if self.axes is None:
            return ops.size_of(x)
        return Prod()(ops.Gather()(ops.shape_of(x), self.resolved_axes(x.rank) if x.has_rank else self.axes))

    def expand(self, x: Value, *axes: Value) -> Value:
        total, count = Sum(axes=self.axes, keep_dims=self.keep_dims), self.count(x, *axes)
        if is_integer(x.dtype):
            whole = x.dtype if x.dtype.itemsize == INT64.itemsize else INT64
            return ops.cast(total(ops.cast(x, whole), *axes) / ops.cast(ops.Maximum()(count, 1), whole), x.dtype)
        wide = np.promote_types(x.dtype, np.float32)
        count = ops.Maximum()(count, 1) if wide.kind == "c" else count
        return ops.cast(total(ops.cast(x, wide), *axes) / ops.cast(count, wide), x.dtype)

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        count = np.prod([x.shape[axis] for axis in axes], dtype=INT64).item()
        if is_integer(x.dtype):
            total = x.sum(axes, keepdims=True)  # in 64 bits
            return ops.Div().compute(total, np.array(max(count, 1), total.dtype))
        return x.sum(axes, keepdims=True) / (max(count, 1) if x.dtype.kind == "c" else count)

    def partial(self, node: Node, grad: Value) -> Value:
        return grad / ops.cast(self.count(*node.inputs), grad.dtype)


class AllOf(Reduction):
    name = "all"
    is_differentiable = False

    def expand(self, x: Value, *axes: Value) -> Value:
        return ~AnyOf(axes=self.axes, keep_dims=self.keep_dims)(~x, *axes)

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(x.all(axes, keepdims=True))


class AnyOf(Reduction):
    name = "any"
    is_differentiable = False

    def expand(self, x: Value, *axes: Value) -> Value:
        return Sum(axes=self.axes, keep_dims=self.keep_dims)(ops.cast(x, np.float32), *axes) > 0

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(x.any(axes, keepdims=True))


class ArgExtremum(Op, abstract=True):
    """The int64 index of the first extreme element on `axis`, or with `last`, of the last one."""

    axis: int = 0
    keep_dims: bool = False
    last: bool = False
    is_differentiable = False
    find: ClassVar[Any]

    def infer(self, x: Value) -> TensorType:
        if x.has_rank:
            normalize_axis(self.axis, x.rank)
        return TensorType(INT64, Sum(axes=(self.axis,), keep_dims=self.keep_dims).infer(x).shape)

    def compute(self, x: Array) -> Array:
        found = type(self).find(np.flip(x, self.axis) if self.last else x, self.axis, keepdims=self.keep_dims)
        return x.shape[self.axis] - 1 - found if self.last else found


class ArgMax(ArgExtremum):
    find = np.argmax


class ArgMin(ArgExtremum):
    find = np.argmin


class Cumulative(Op, abstract=True):
    """A running total on `axis`: without the element itself if `exclusive`, from the far end if `reverse`."""

    axis: int = 0
    exclusive: bool = False
    reverse: bool = False
    ufunc: ClassVar[np.ufunc]

    def infer(self, x: Value) -> TensorType:
        if x.has_rank:
            normalize_axis(self.axis, x.rank)
        return TensorType(x.dtype, x.tensor_type.shape)

    def compute(self, x: Array) -> Array:
        rows = np.moveaxis(x, self.axis, 0)[:: -1 if self.reverse else 1]
        if self.exclusive:
            rows = np.concatenate([np.full_like(rows[:1], self.ufunc.identity), rows[:-1]])
        return np.moveaxis(self.ufunc.accumulate(rows, 0, x.dtype)[:: -1 if self.reverse else 1], 0, self.axis)


class CumSum(Cumulative):
    name = "cumsum"
    ufunc = np.add

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self.replace(reverse=not self.reverse)(grad)]


def unbroadcast(grad: Value, like: Value) -> Value:
    """`grad` summed over the axes along which `like` was broadcast."""
    if not (grad.has_rank and like.has_rank):
        sizes = ops.vector([ops.full([ops.rank_of(grad) - ops.rank_of(like)], 1), ops.shape_of(like)])
        stretched = ops.reshape(ops.NonZero()(ops.Equal()(sizes, 1)), [-1])
        return ops.reshape_like(Sum(keep_dims=True)(grad, stretched), like)
    if grad.rank > like.rank:
        grad = Sum(axes=tuple(range(grad.rank - like.rank)))(grad)
    differing = [axis for axis in range(like.rank) if like.shape[axis] != grad.shape[axis]]
    if certain := tuple(axis for axis in differing if like.shape[axis] == 1):
        grad = Sum(axes=certain, keep_dims=True)(grad)
    if doubtful := [axis for axis in differing if not isinstance(like.shape[axis], int)]:
        is_stretched = ops.Equal()(ops.Gather()(ops.shape_of(like), doubtful), 1)
        grad = Sum(keep_dims=True)(grad, ops.compress(ops.vector(doubtful), is_stretched))
    return ops.reshape_like(grad, like) if grad.shape != like.shape else grad
