"""Reading shapes, and ops that change a tensor's shape but not its elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    INT64,
    STRING,
    Array,
    Dim,
    Gradients,
    Node,
    Op,
    TensorType,
    Type,
    Value,
    any_rank,
    broadcast_shapes,
    constant,
    divide_dims,
    is_static,
    multiply_dims,
    normalize_axes,
    normalize_axis,
)
from graphport.ops.families import Rearrangement


class Identity(Rearrangement):
    """Gives a value a second name."""

    def infer(self, x: Value) -> Type:
        return x.type

    def compute(self, x: Any) -> Any:
        return x

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad]

    def layout_inputs(self, node: Node) -> int:
        return int(isinstance(node.output.type, TensorType))


class StopGradient(Identity):
    is_differentiable = False


class ShapeOf(Op):
    """The dimensions, as an int64 vector."""

    name = "shape"
    is_differentiable = False

    def simplify(self, x: Value) -> Value | None:
        return constant(x.shape, INT64) if is_static(x.tensor_type.shape) else None

    def infer(self, x: Value) -> TensorType:
        return TensorType(INT64, (x.rank,), x.shape) if x.has_rank else TensorType(INT64, (None,))

    def compute(self, x: Array) -> Array:
        return np.array(x.shape, INT64)


def shape_of(x: Value) -> Value:
    return ShapeOf()(x)


def dim(x: Value, axis: int) -> Value:
    """One dimension as an int64 scalar, which is a constant if the dimension is known."""
    size = x.shape[normalize_axis(axis, x.rank)] if x.has_rank else None
    return constant(size, INT64) if isinstance(size, int) else ops.Gather()(shape_of(x), axis)


def dims(x: Value) -> list[Value]:
    return [dim(x, axis) for axis in range(x.rank)]


def rank_of(x: Value) -> Value:
    return dim(shape_of(x), 0)


def size_of(x: Value) -> Value:
    return ops.Prod()(shape_of(x))


def sizes_in(shape: Value) -> tuple[Dim, ...]:
    """The dimensions that a shape input asks for."""
    if any(isinstance(size, int) and size < 0 for size in shape.content):
        raise GraphportError(f"the shape {list(shape.content)} has a negative size")
    return shape.content


class Reshape(Rearrangement):
    """One size may be -1, for whatever is left; beside a 0, of the sizes that are not 0. A size of 0 means 0."""

    def simplify(self, x: Value, shape: Value) -> Value | None:
        if shape.size and 0 in shape.content and -1 in shape.content:
            sizes = ops.vector([shape])
            have, taken = (ops.Prod()(ops.Maximum()(vector, 1)) for vector in (shape_of(x), sizes))
            left = have / taken
            return self(x, [left if size == -1 else sizes[axis] for axis, size in enumerate(shape.content)])
        return x if x.has_rank and self.infer(x, shape).shape == x.shape else None

    @any_rank
    def infer(self, x: Value, shape: Value) -> TensorType:
        sizes = list(shape.content)
        total = multiply_dims(x.shape) if x.has_rank else None
        open_axes = [axis for axis, size in enumerate(sizes) if size is None or size == -1]
        rest = multiply_dims([size for size in sizes if size is not None and size != -1])
        if len(open_axes) == 1:
            sizes[open_axes[0]] = divide_dims(total, rest)
        fits = sizes.count(-1) <= 1 and not any(isinstance(size, int) and size < -1 for size in sizes)
        if isinstance(total, int) and isinstance(rest, int):
            fits &= total % rest == 0 if open_axes and rest else total == rest
        if not fits:
            raise GraphportError(f"cannot reshape {x.type} to {list(shape.content)}")
        return TensorType(x.dtype, tuple([None if size == -1 else size for size in sizes]))

    def compute(self, x: Array, shape: Array) -> Array:
        sizes = shape.ravel().tolist()
        if x.size == 0 and 0 in sizes and -1 in sizes:
            sizes[sizes.index(-1)] = prod(filter(None, x.shape)) // -prod(filter(None, sizes))
        return x.reshape(sizes)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [reshape_like(grad, node.inputs[0])]


def reshape(x: Value, shape: Any) -> Value:
    return Reshape()(x, shape)


def reshape_like(x: Value, like: Value) -> Value:
    return Reshape()(x, shape_of(like))


class ExpandDims(Rearrangement):
    """Inserts axes of size 1; `axes` count in the result."""

    axes: tuple[int, ...]

    def simplify(self, x: Value) -> Value | None:
        return None if self.axes else x

    @any_rank
    def infer(self, x: Value) -> TensorType:
        sizes = list(x.shape)
        for axis in normalize_axes(self.axes, x.rank + len(self.axes)):
            sizes.insert(axis, 1)
        if len(sizes) != x.rank + len(self.axes):
            raise GraphportError(f"the axes {list(self.axes)} repeat")
        return TensorType(x.dtype, tuple(sizes))

    def compute(self, x: Array) -> Array:
        return np.expand_dims(x, self.axes)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [Squeeze(axes=self.axes)(grad)]

    def with_runtime(self, key: str, axes: Value, x: Value) -> Value:
        is_new = axis_mask(axes, x.rank + len(axes.content))
        old_axis = ops.CumSum(axis=0)(ops.cast(~is_new, INT64))
        return reshape(x, ops.Gather()(ops.vector([1, shape_of(x)]), ops.Where()(is_new, 0, old_axis)))


class Squeeze(Rearrangement):
    """Removes axes of size 1. With `axes` None: all that have size 1 when it runs."""

    axes: tuple[int, ...] | None = None

    def simplify(self, x: Value) -> Value | None:
        if self.axes is None and is_static(x.tensor_type.shape):
            return Squeeze(axes=tuple(axis for axis, size in enumerate(x.shape) if size == 1))(x)
        return x if self.axes == () else None

    @any_rank
    def infer(self, x: Value) -> TensorType:
        if self.axes is None:
            return TensorType(x.dtype, None)
        axes = normalize_axes(self.axes, x.rank)
        if any(isinstance(x.shape[axis], int) and x.shape[axis] != 1 for axis in axes):
            raise GraphportError(f"cannot squeeze axes {list(self.axes)} of {x.type}")
        return TensorType(x.dtype, tuple([size for axis, size in enumerate(x.shape) if axis not in axes]))

    def compute(self, x: Array) -> Array:
        return np.squeeze(x, None if self.axes is None else normalize_axes(self.axes, x.ndim))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [reshape_like(grad, node.inputs[0])]

    def with_runtime(self, key: str, axes: Value, x: Value) -> Value:
        kept = ops.NonZero()(~axis_mask(axes, x.rank))
        return reshape(x, ops.Gather()(shape_of(x), reshape(kept, [x.rank - len(axes.content)])))


def expand_dims(x: Value, *axes: int) -> Value:
    return ExpandDims(axes=axes)(x)


def squeeze(x: Value, *axes: int) -> Value:
    return Squeeze(axes=axes)(x)


def axis_mask(axes: Value, rank: int | Value) -> Value:
    """For each of `rank` axes, whether it is among `axes`, which may be negative."""
    wanted = reshape(ops.cast(axes, INT64), [-1, 1])
    return ops.AnyOf(axes=(0,))(ops.Equal()(ops.Where()(wanted < 0, wanted + rank, wanted), arange(rank)))


class Transpose(Rearrangement):
    """Axis `i` of the result is axis `perm[i]` of the input."""

    perm: tuple[int, ...]

    def simplify(self, x: Value) -> Value | None:
        if any(axis < 0 for axis in self.perm):
            return transpose(x, [normalize_axis(axis, len(self.perm)) for axis in self.perm])
        return x if self.perm == tuple(range(len(self.perm))) else None

    def infer(self, x: Value) -> TensorType:
        shape = x.shape if x.has_rank else (None,) * len(self.perm)
        if sorted(self.perm) != list(range(len(shape))):
            raise GraphportError(f"{list(self.perm)} is not a permutation of the axes of {x.type}")
        return TensorType(x.dtype, tuple([shape[axis] for axis in self.perm]))

    def compute(self, x: Array) -> Array:
        return x.transpose(self.perm)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [transpose(grad, inverse(self.perm))]

    def with_runtime(self, key: str, perm: Value, x: Value) -> Value:
        strides = ops.Gather()(ops.vector([ops.Prod()(shape_of(x)[axis + 1 :]) for axis in range(x.rank)]), perm)
        sizes, position = ops.Gather()(shape_of(x), perm), constant(0)
        for axis in range(x.rank):
            position = expand_dims(position, -1) + arange(sizes[axis]) * strides[axis]
        return ops.Gather()(reshape(x, [-1]), position)


def transpose(x: Value, perm: Sequence[int]) -> Value:
    return Transpose(perm=tuple(perm))(x)


def inverse(perm: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def move_axis(x: Value, source: int, destination: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(normalize_axis(destination, x.rank), perm.pop(normalize_axis(source, x.rank)))
    return transpose(x, perm)


def matrix_transpose(x: Value) -> Value:
    return move_axis(x, -1, -2)


def channels_first(x: Value) -> Value:
    return move_axis(x, -1, 1)


def channels_last(x: Value) -> Value:
    return move_axis(x, 1, -1)


class BroadcastTo(Rearrangement):
    """`x` broadcast against `shape`, in both directions: a size of 1 in `shape` keeps that of `x`."""

    def simplify(self, x: Value, shape: Value) -> Value | None:
        return x if x.has_rank and self.infer(x, shape).shape == x.shape else None

    @any_rank
    def infer(self, x: Value, shape: Value) -> TensorType:
        return TensorType(x.dtype, broadcast_shapes(x.shape, sizes_in(shape)))

    def compute(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, shape.ravel().tolist()))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.unbroadcast(grad, node.inputs[0])]


def full(shape: Any, fill: Any, dtype: Any = None) -> Value:
    return BroadcastTo()(fill if isinstance(fill, Value) else constant(fill, dtype), shape)


def zero(dtype: Any) -> Value:
    return constant(b"") if dtype == STRING else constant(0, dtype)


def zeros_like(x: Value) -> Value:
    return full(shape_of(x), zero(x.dtype))


def ones_like(x: Value) -> Value:
    return full(shape_of(x), 1, x.dtype)


class Range(Op):
    """From `start` up to, but without, `stop`. The inputs are scalars of one dtype."""

    is_differentiable = False

    def infer(self, start: Value, stop: Value, step: Value) -> TensorType:
        length: Dim = None
        if start.is_constant and step.is_constant:
            if stop.is_constant:
                length = _range_length(start.constant, stop.constant, step.constant)
            elif start.constant == 0 and step.constant == 1 and stop.size == 1:
                length = stop.content[0]
        return TensorType(ops.common_dtype(start, stop, step), (length,))

    def compute(self, start: Array, stop: Array, step: Array) -> Array:
        return start + np.arange(_range_length(start, stop, step)).astype(step.dtype) * step


def _range_length(start: Array, stop: Array, step: Array) -> int:
    if step == 0 or not np.isfinite([start, stop, step]).all():
        raise GraphportError("a range needs finite bounds and a step that is not zero")
    if start.dtype.kind in "iu":
        return len(range(start.item(), stop.item(), step.item()))
    return max(int(np.ceil((stop - start) / step).item()), 0)


def arange(stop: int | Value) -> Value:
    """0, 1, ... as int64."""
    return Range()(0, ops.cast(stop, INT64) if isinstance(stop, Value) else stop, 1)
