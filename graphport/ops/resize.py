"""Resizing, one axis after another. Positions are float32 whatever the data is, since their rounding picks elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    FLOAT32,
    FLOAT64,
    INT64,
    Dim,
    Gradients,
    Node,
    Op,
    TensorType,
    Value,
    constant,
    divide_dims,
    is_float,
    is_static,
)
from graphport.ops import kernels

_MOST_SEPARATE_TAPS = 4  # more are read by one Gather


class Taps(NamedTuple):
    """What each new element is made of. Both are [new size, taps]; without weights, a vector of elements to copy."""

    indices: Value
    weights: Value | None = None

    def read(self, x: Value, axis: int) -> Value:
        gather, later = ops.Gather(axis=axis), x.rank - 1 - axis
        if self.weights is None:
            return gather(x, self.indices)
        weights, count = _before_axes(ops.cast(self.weights, x.dtype), later), self.indices.shape[1]
        if isinstance(count, int) and count <= _MOST_SEPARATE_TAPS:
            return ops.add_all(*[gather(x, self.indices[:, tap]) * weights[:, tap] for tap in range(count)])
        return ops.Sum(axes=(axis + 1,))(gather(x, self.indices) * weights)

    def spread(self, grad: Value, axis: int, size: Value) -> Value:
        """The transpose of `read`."""
        if self.weights is not None:
            sizes, weights = ops.dims(grad), _before_axes(ops.cast(self.weights, grad.dtype), grad.rank - 1 - axis)
            sizes[axis] = ops.size_of(self.indices)
            grad = ops.reshape(ops.expand_dims(grad, axis + 1) * weights, sizes)
        return ops.add_at(grad, ops.reshape(self.indices, [-1]), size, axis)


def _before_axes(x: Value, count: int) -> Value:
    return ops.expand_dims(x, *range(x.rank, x.rank + count))


def _real(x: Value) -> Value:
    return ops.cast(x, FLOAT32)


def _window(first: Value, count: Any) -> Value:
    """For each position, `count` consecutive ones from it on."""
    return first[:, None] + _real(ops.arange(ops.cast(count, INT64) if isinstance(count, Value) else count))


def _clamped(positions: Value, size: Value) -> Value:
    return ops.cast(ops.Clip()(positions, 0, _real(size - 1)), INT64)


def _normalized(weights: Value) -> Value:
    total = ops.Sum(axes=(1,), keep_dims=True)(weights)
    return weights / ops.Where()(ops.Equal()(total, 0), 1, total)


def _within(positions: Value, size: Value) -> Value:
    return (positions >= 0) & (positions <= _real(size - 1))


def whole_factor(old: Dim, new: Dim) -> int:
    """How many times `new` is known to be `old`; 0 if that is not known, or not a whole number."""
    factor = divide_dims(new, old)
    return factor if isinstance(factor, int) else 0


class Resampling(Op, abstract=True):
    """Inputs: `x`, the new size of each of `axes`, and perhaps vectors of parameters, which get no gradient."""

    axes: tuple[int, ...]

    def taps(self, *index_size_new_size_and_parameters: Any, **_: Any) -> Taps:
        """For the axis that has this index in `axes`."""
        raise NotImplementedError

    def infer(self, x: Value, sizes: Value, *parameters: Value) -> TensorType:
        shape, wanted = list(x.shape), ops.sizes_in(sizes)
        if len(wanted) != len(self.axes) or max(self.axes) >= x.rank:
            raise GraphportError(f"cannot resize the axes {list(self.axes)} of {x.type} to {len(wanted)} sizes")
        for axis, size in zip(self.axes, wanted):
            shape[axis] = size
        return TensorType(x.dtype, tuple(shape))

    def expand(self, x: Value, sizes: Value, *parameters: Value) -> Value:
        for index, axis in enumerate(self.axes):
            x = self.taps(index, ops.dim(x, axis), sizes[index], *parameters).read(x, axis)
        return x

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, _, *parameters = node.inputs
        return [self.spread(grad, [ops.dim(x, axis) for axis in self.axes], *parameters)]

    def spread(self, grad: Value, old_sizes: Sequence[Value], *parameters: Value) -> Value:
        for index, (axis, size) in enumerate(zip(self.axes, old_sizes)):
            grad = self.taps(index, size, ops.dim(grad, axis), *parameters).spread(grad, axis, size)
        return grad


class Resize(Resampling):
    """Interpolates "nearest", "linear" or "cubic". A third input, the scales, takes the place of new size / size.

    `coordinates` says where element i is read: "asymmetric" at i / scale, "center" at (i + 1/2) / scale, and
    "half_pixel" half an element before that; "pytorch_half_pixel" too, but a lone element at 0; "half_pixel_symmetric"
    too, but centred when the size was rounded. "align_corners" spaces the elements evenly from the first to the last,
    and "region" from start to end, which are the rows of a fourth input, as fractions of the axis.
    """

    mode: str = "linear"
    coordinates: str = "half_pixel"
    rounding: str = "floor"  # or ceil, round_prefer_floor, round_prefer_ceil, or ceil_if_shrinking
    cubic_a: float = -0.75
    exclude_outside: bool = False  # taps beyond the edge are dropped, where otherwise they read the edge
    antialias: bool = False
    by_step: bool = False  # multiplies by size / new size, which rounds otherwise than dividing by the scale
    subdivisions: int = 0  # positions are rounded to so many per element

    def positions(self, index: int, size: Value, new_size: Value, scale: Value, region: Value | None) -> Value:
        old, new, at = _real(size), _real(new_size), _real(ops.arange(new_size))
        gaps = ops.Maximum()(new - 1, 1)
        if self.coordinates == "align_corners":
            return at * ((old - 1) / gaps) if self.by_step else at * (old - 1) / gaps
        if region is not None:
            start, end = _real(region[0, index]), _real(region[1, index])
            spaced = start * (old - 1) + at * (end - start) * (old - 1) / gaps
            return ops.Where()(new > 1, spaced, 0.5 * (start + end) * (old - 1))
        if self.coordinates != "asymmetric":
            at = at + 0.5
        at = at * (old / new) if self.by_step else at / scale
        if self.coordinates == "half_pixel_symmetric":
            at = old / 2 * (1 - new / (scale * old)) + at
        if self.coordinates == "pytorch_half_pixel":
            return ops.Where()(new > 1, at - 0.5, 0)
        return at if self.coordinates in ("asymmetric", "center") else at - 0.5

    def taps(
        self, index: int, size: Value, new_size: Value, scales: Value | None = None, region: Value | None = None
    ) -> Taps:
        scale = _real(new_size) / _real(size) if scales is None else _real(scales[index])
        at = self.positions(index, size, new_size, scale, region)
        if self.mode == "nearest":
            return Taps(_clamped(self._rounded(at, scale), size))
        if self.subdivisions:
            at = ops.Round()(at * self.subdivisions) / self.subdivisions
        reach: Any = 1 if self.mode == "linear" else 2
        squeeze: Any = ops.Minimum()(scale, 1) if self.antialias else 1
        if self.antialias:
            reach = ops.Ceil()(reach / squeeze)
        window = _window(ops.Floor()(at) + (1 - reach), 2 * reach)
        distance = abs(window - at[:, None]) * squeeze
        weights = kernels.triangle(distance) if self.mode == "linear" else kernels.cubic(distance, self.cubic_a)
        if self.exclude_outside:
            weights = ops.Where()(_within(window, size), weights, 0)
        if self.mode == "linear" and not self.antialias:  # a position on an element must not read a NaN next to it
            window = ops.Minimum()(window, ops.Ceil()(at)[:, None])
        return Taps(_clamped(window, size), _normalized(weights) if self.exclude_outside or self.antialias else weights)

    def _rounded(self, at: Value, scale: Value) -> Value:
        match self.rounding:
            case "floor":
                return ops.Floor()(at)
            case "ceil":
                return ops.Ceil()(at)
            case "round_prefer_ceil":
                return kernels.round_half_up(at)
            case "round_prefer_floor":
                return -kernels.round_half_up(-at)
            case "ceil_if_shrinking":
                return ops.Where()(scale < 1, ops.Ceil()(at), ops.Floor()(at))
        raise GraphportError(f"there is no rounding named {self.rounding!r}")

    def expand(self, x: Value, sizes: Value, *parameters: Value) -> Value:
        if self.mode == "nearest":
            return super().expand(x, sizes, *parameters)
        assert is_float(x.dtype)
        wide = x if x.dtype == FLOAT64 else _real(x)
        return ops.cast(super().expand(wide, sizes, *parameters), x.dtype)

    def fill_outside(self, y: Value, x: Value, scales: Value, region: Value, fill: float) -> Value:
        """The result `y`, with `fill` wherever the region reaches beyond `x`."""
        for index, axis in enumerate(self.axes):
            at = self.positions(index, ops.dim(x, axis), ops.dim(y, axis), scales[index], region)
            y = ops.Where()(_before_axes(_within(at, ops.dim(x, axis)), y.rank - 1 - axis), y, fill)
        return y

    def agrees_with(self, other: Resize, x: Value, sizes: Value, *parameters: Value) -> bool:
        """Whether `other`, given only `x` and `sizes`, is known to read the same elements with the same weights."""
        if not all(value.is_constant for value in parameters):
            return False
        is_periodic = not parameters and "align_corners" not in (self.coordinates, other.coordinates)
        for index, (axis, new) in enumerate(zip(self.axes, sizes.content)):
            old = x.shape[axis]
            if not is_static((old, new)):
                # Doubling involves no rounding, and repeats one pattern, so that any size can stand in for an open one.
                factor = whole_factor(old, new)
                if not is_periodic or factor not in (1, 2, 4, 8, 16, 32):
                    return False
                old, new = 5, 5 * factor
            pair = constant(old), constant(new)
            mine, theirs = self.taps(index, *pair, *parameters), other.taps(index, *pair)
            if not np.array_equal(mine.indices.constant, theirs.indices.constant):
                return False
            weights = [taps.weights.constant for taps in (mine, theirs) if taps.weights is not None]
            if weights and not np.allclose(weights[0], weights[1], rtol=0, atol=1e-6):
                return False
        return True


class ResizeArea(Resampling):
    """Each new element is the mean of the stretch that it covers."""

    align_corners: bool = False

    def taps(self, index: int, size: Value, new_size: Value) -> Taps:
        less = _real(new_size > 1) if self.align_corners else 0
        step, at = (_real(size) - less) / (_real(new_size) - less), _real(ops.arange(new_size))
        step = ops.Maximum()(step, 2.0**-40)  # a lone element with aligned corners is copied
        start, end = at * step, (at + 1) * step
        first, last = ops.Floor()(start), ops.Ceil()(end) - 1
        window = _window(first, ops.Max()(last - first) + 1)
        covered = ops.Minimum()(window + 1, end[:, None]) - ops.Maximum()(window, start[:, None])
        return Taps(_clamped(ops.Minimum()(window, last[:, None]), size), ops.Maximum()(covered, 0) / step)


class ScaleAndTranslate(Resampling):
    """Further inputs: a scale and a shift per axis. What then lies beyond the old image is 0."""

    kernel: str = "lanczos3"
    antialias: bool = True

    def taps(self, index: int, size: Value, new_size: Value, scales: Value, shifts: Value) -> Taps:
        weigh, radius = kernels.KERNELS[self.kernel]
        step = 1 / _real(scales[index])
        stretch = ops.Maximum()(step, 1) if self.antialias else ops.full([], 1, FLOAT32)
        at = (_real(ops.arange(new_size)) + 0.5) * step - step * _real(shifts[index])
        first = ops.Maximum()(ops.Ceil()(at - radius * stretch - 0.5), 0)
        last = ops.Minimum()(ops.Floor()(at + radius * stretch - 0.5), _real(size - 1))[:, None]
        window = _window(first, ops.Minimum()(2 * ops.Ceil()(radius * stretch) + 1, _real(size)))
        weights = weigh(abs((window + 0.5 - at[:, None]) * (1 / stretch)))
        is_read = (window <= last) & ((at >= 0) & (at <= _real(size)))[:, None]
        return Taps(_clamped(ops.Minimum()(window, last), size), _normalized(ops.Where()(is_read, weights, 0)))
