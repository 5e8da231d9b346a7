"""Joining tensors and taking them apart: concat, split, tile and pad."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    INT64,
    Array,
    Dim,
    Gradients,
    Node,
    Op,
    Results,
    TensorType,
    Value,
    any_rank,
    constant,
    is_static,
    merge_dims,
    multiply_dims,
    normalize_axis,
)
from graphport.ops.families import Rearrangement, common_dtype


def add_dims(*sizes: Any) -> Dim:
    sizes = tuple(size for size in sizes if size != 0)
    return sum(sizes) if is_static(sizes) else sizes[0] if len(sizes) == 1 else None


def with_dim(x: Value, axis: int, size: Dim) -> TensorType:
    """The type of `x` with another size on one axis."""
    if not x.has_rank:
        return TensorType(x.dtype, None)
    axis = normalize_axis(axis, x.rank)
    return TensorType(x.dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :]))


class Concat(Op):
    axis: int
    moved_inputs = None

    def simplify(self, *parts: Value) -> Value | None:
        return parts[0] if len(parts) == 1 else None

    def infer(self, *parts: Value) -> TensorType:
        dtype, shapes = common_dtype(*parts), [part.shape for part in parts if part.has_rank]
        if not shapes:
            return TensorType(dtype, None)
        if len({len(shape) for shape in shapes}) > 1:
            raise GraphportError(f"cannot join tensors of different ranks: {[list(shape) for shape in shapes]}")
        axis = normalize_axis(self.axis, len(shapes[0]))
        sizes = [add_dims(*on) if index == axis else reduce(merge_dims, on) for index, on in enumerate(zip(*shapes))]
        if len(shapes) < len(parts):
            sizes[axis] = None
        return TensorType(dtype, tuple(sizes))

    def compute(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return ConcatBp(axis=self.axis).apply(*node.inputs, grad)

    def layout_inputs(self, node: Node) -> int:
        return len(node.inputs)

    def permuted(self, perm: Sequence[int], *parts: Value) -> Value:
        return Concat(axis=perm.index(self.axis % len(perm)))(*parts)

    @staticmethod
    def vector(items: Sequence[Any]) -> Value:
        """Integers, and integer scalars or vectors, end to end as one int64 vector."""
        if not any(isinstance(item, Value) for item in items):
            return constant(items, INT64)
        values = [ops.cast(item, INT64) if isinstance(item, Value) else constant([item], INT64) for item in items]
        return concat([value if value.has_rank and value.rank == 1 else _flat(value) for value in values], 0)


def _flat(value: Value) -> Value:
    return ops.expand_dims(value, 0) if value.has_rank and value.rank == 0 else ops.reshape(value, [-1])


vector = Concat.vector


def concat(parts: Sequence[Value], axis: int) -> Value:
    return Concat(axis=axis)(*parts)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return concat([ops.expand_dims(part, axis) for part in parts], axis)


class ConcatBp(Op):
    """The gradient of concat. Inputs: the original inputs, then the gradient, which is cut to their shapes."""

    axis: int

    def infer(self, *inputs: Value) -> list[TensorType]:
        common_dtype(*inputs)
        return [TensorType(part.dtype, part.tensor_type.shape) for part in inputs[:-1]]

    def expand(self, *inputs: Value) -> Results:
        *parts, grad = inputs
        return Split(axis=self.axis).apply(grad, [ops.dim(part, self.axis) for part in parts])


class Split(Rearrangement):
    """Cuts `x` into pieces of the given sizes, which add up to its size on `axis`."""

    axis: int

    def simplify(self, x: Value, sizes: Value) -> Value | None:
        return x if len(sizes.content) == 1 else None

    def infer(self, x: Value, sizes: Value) -> list[TensorType]:
        if x.has_rank:
            merge_dims(x.shape[normalize_axis(self.axis, x.rank)], add_dims(*sizes.content))
        return [with_dim(x, self.axis, size) for size in ops.sizes_in(sizes)]

    def compute(self, x: Array, sizes: Array) -> tuple[Array, ...]:
        if sizes.sum() != x.shape[self.axis]:
            raise ValueError(f"sizes {sizes.tolist()} do not add up to {x.shape[self.axis]}")
        before, ends = (slice(None),) * (self.axis % x.ndim), np.cumsum(sizes).tolist()
        return tuple([x[(*before, slice(start, end))] for start, end in zip([0, *ends], ends)])

    def gradient(self, node: Node, *grads: Value) -> Gradients:
        return [concat(grads, self.axis)]

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value, sizes: Value) -> Results:
        return Split(axis=perm.index(self.axis % len(perm))).apply(x, sizes)


def split(x: Value, count: int, axis: int) -> list[Value]:
    """`count` pieces of one size."""
    return Split(axis=axis).apply(x, ops.full([count], ops.dim(x, axis) / count))


def unstack(x: Value, count: int, axis: int = 0) -> list[Value]:
    return [ops.squeeze(piece, axis) for piece in Split(axis=axis).apply(x, [1] * count)] if count else []


class Tile(Rearrangement):
    """Repeats the whole tensor; `repeats` has an entry per axis."""

    def simplify(self, x: Value, repeats: Value) -> Value | None:
        return x if repeats.is_constant and (repeats.constant == 1).all() else None

    @any_rank
    def infer(self, x: Value, repeats: Value) -> TensorType:
        counts = (None,) * x.rank if repeats.size is None else ops.sizes_in(repeats)
        if len(counts) != x.rank:
            raise GraphportError(f"{x.type} needs {x.rank} repeats, not {len(counts)}")
        return TensorType(x.dtype, tuple([multiply_dims(pair) for pair in zip(x.shape, counts)]))

    def compute(self, x: Array, repeats: Array) -> Array:
        return np.tile(x, repeats.tolist())

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, repeats = node.inputs
        copies = ops.reshape(grad, [size for axis in range(x.rank) for size in (repeats[axis], ops.dim(x, axis))])
        return [ops.Sum(axes=tuple(range(0, 2 * x.rank, 2)))(copies)]

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value, repeats: Value) -> Value:
        return self(x, ops.Gather()(repeats, perm))


class Pad(Op):
    """Inputs: `x`, vectors of how much goes before and after each axis (never negative), and a scalar to fill with.

    The other modes, "reflect", "symmetric", "edge" and "wrap", are NumPy's and ignore the scalar.
    """

    mode: str = "constant"

    def simplify(self, x: Value, before: Value, after: Value, fill: Value) -> Value | None:
        return x if all(side.is_constant and not side.constant.any() for side in (before, after)) else None

    @any_rank
    def infer(self, x: Value, before: Value, after: Value, fill: Value) -> TensorType:
        sides = [(None,) * x.rank if side.size is None else ops.sizes_in(side) for side in (before, after)]
        if any(len(side) != x.rank for side in sides):
            raise GraphportError(f"{x.type} needs padding for {x.rank} axes, not {len(sides[0])}")
        return TensorType(common_dtype(x, fill), tuple([add_dims(*sizes) for sizes in zip(x.shape, *sides)]))

    def compute(self, x: Array, before: Array, after: Array, fill: Array) -> Array:
        if self.mode != "constant":
            mode: Any = self.mode
            return np.pad(x, np.stack([before, after], 1), mode)
        if (before < 0).any() or (after < 0).any():
            raise ValueError("padding cannot be negative")
        padded = np.full(before + x.shape + after, fill, x.dtype)
        padded[tuple([slice(start, start + size) for start, size in zip(before.tolist(), x.shape)])] = x
        return padded

    def expand(self, x: Value, before: Value, after: Value, fill: Value) -> Value:
        before, after = ops.cast(before, INT64), ops.cast(after, INT64)
        for axis in range(x.rank):
            if before[axis].content == after[axis].content == (0,):
                continue
            size = ops.dim(x, axis)
            position = ops.Range()(-before[axis], size + after[axis], 1)
            if self.mode == "constant":
                x = concat([x, ops.full([*ops.dims(x)[:axis], 1, *ops.dims(x)[axis + 1 :]], fill)], axis)
            x = ops.Gather(axis=axis)(x, self._source(position, size))
        return x

    def _source(self, position: Value, size: Value) -> Value:
        """The index that each padded position copies."""
        if self.mode == "constant":
            return ops.Where()((position < 0) | (position >= size), size, position)
        if self.mode == "edge":
            return ops.Clip()(position, 0, size - 1)
        period = ops.Maximum()({"wrap": size, "symmetric": 2 * size, "reflect": 2 * size - 2}[self.mode], 1)
        phase = position % period
        return ops.Where()(phase < size, phase, period - phase - int(self.mode == "symmetric"))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, before, after, fill = node.inputs
        before, after = ops.cast(before, INT64), ops.cast(after, INT64)
        if self.mode == "constant":
            inner = ops.slice_axes(grad, before, before + ops.shape_of(x))
            return [inner, None, None, lambda: ops.reshape_like(ops.Sum()(grad) - ops.Sum()(inner), fill)]
        for axis in range(x.rank):
            if not before[axis].content == after[axis].content == (0,):
                size = ops.dim(x, axis)
                source = self._source(ops.Range()(-before[axis], size + after[axis], 1), size)
                grad = ops.add_at(grad, source, size, axis)
        return [grad]

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value, before: Value, after: Value, fill: Value) -> Value:
        return self(x, ops.Gather()(before, perm), ops.Gather()(after, perm), fill)


def pad(x: Value, before: Any, after: Any, fill: Any = None, mode: str = "constant") -> Value:
    """`before` and `after` are vectors or lists; a list that is too short is for the last axes."""
    sides = [side if isinstance(side, Value) else [0] * (x.rank - len(side)) + list(side) for side in (before, after)]
    if not isinstance(fill, Value):
        fill = ops.zero(x.dtype) if fill is None else constant(fill, x.dtype)
    return Pad(mode=mode)(x, *sides, fill)
