"""Pooling, channels first, with any number of spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import mul
from typing import Any, Self

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    INT64,
    Array,
    Gradients,
    Node,
    Shape,
    TensorType,
    Value,
    constant,
    is_float,
    is_static,
    lowest,
)
from graphport.ops.conv import spread
from graphport.ops.norm import widened
from graphport.ops.window import (
    Size,
    Sweep,
    Windowed,
    flatten_space,
    gather_windows,
    larger,
    pad_array,
    pad_for,
    shape_for,
    sizes_of,
    window_positions,
    window_view,
)


class Pool(Windowed, abstract=True):
    """With `ceil_mode`, a last window that hangs over the padding counts too, unless it starts beyond the input."""

    kernel: tuple[int, ...]
    ceil_mode: bool = False

    def sweep(self, axis: int, size: Size, kernel: Size) -> Sweep:
        sweep = super().sweep(axis, size, kernel)
        if not self.ceil_mode or self.auto_pad or sweep.stride == 1:
            return sweep
        steps = sweep._replace(after=min(sweep.after + sweep.stride, sweep.extent) - 1).steps
        return sweep._replace(after=larger((steps - 1) * sweep.stride + sweep.extent - sweep.before - size, 0))

    def sweeps_of(self, x: Value) -> list[Sweep]:
        return self.sweeps(sizes_of(x)[2:], self.kernel)

    def padded_as(self, sweeps: Sequence[Sweep]) -> Self:
        return super().padded_as(sweeps).replace(ceil_mode=False)

    def resolved(self, x: Value, kernel: Shape) -> Self:
        op = super().resolved(x, kernel)
        is_told = op.ceil_mode and is_static(x.tensor_type.shape and x.shape[2:])
        return op.padded_as(op.sweeps_of(x)) if is_told else op

    def simplify(self, x: Value) -> Value | None:
        if min(self.kernel, default=0) < 1:
            raise GraphportError(f"the window {list(self.kernel)} is empty")
        op = self.resolved(x, self.kernel)
        return None if op == self else op(x)

    def infer(self, x: Value) -> TensorType:
        shape = shape_for(x, len(self.kernel))
        return TensorType(x.dtype, (*shape[:2], *self.output_sizes(shape[2:], self.kernel)))


def _combine_windows(ufunc: np.ufunc, x: Array, sweeps: Sequence[Sweep], fill: Any) -> Array:
    """One axis at a time, which takes the sum of the kernel's sizes in passes instead of their product."""
    x = pad_array(x, sweeps, fill)
    for axis, s in enumerate(sweeps, 2):
        if s.steps < 0:
            raise GraphportError(f"a window of {s.kernel} does not fit an axis of size {s.size}")
        cuts = [slice(start, start + s.steps * s.stride, s.stride) for start in range(0, s.extent, s.dilation)]
        x = reduce(ufunc, [x[(slice(None),) * axis + (cut,)] for cut in cuts])
    return x


class MaxPool(Pool):
    """Padding never wins. Of equal elements, the first gets the gradient."""

    def compute(self, x: Array) -> Array:
        return _combine_windows(np.maximum, x, self.sweeps(x.shape[2:], self.kernel), lowest(x.dtype))

    def expand(self, x: Value) -> Value:
        return ops.Max(axes=(-1,))(gather_windows(x, self.sweeps_of(x), lowest(x.dtype)))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self.input_gradient(node.inputs[0], grad)]

    def after_padding(self, x: Value) -> Value:
        """The same, with the padding in an op of its own."""
        return self.padded_as([])(pad_for(x, self.sweeps_of(x), lowest(x.dtype)))

    def winners(self, x: Value) -> Value:
        return ArgMaxPool(**self.settings)(x)

    def input_gradient(self, x: Value, grad: Value) -> Value:
        scatter = ops.ScatterElements(axis=2, reduction="add")
        return ops.reshape_like(scatter(*map(flatten_space, (ops.zeros_like(x), self.winners(x), grad))), x)


class ArgMaxPool(Pool):
    """Where each window's first maximum is, as a flat position within its channel."""

    is_differentiable = False

    def infer(self, x: Value) -> TensorType:
        return super().infer(x)._replace(dtype=INT64)

    def compute(self, x: Array) -> Array:
        sweeps = self.sweeps(x.shape[2:], self.kernel)
        best = _combine_windows(np.maximum, x, sweeps, lowest(x.dtype))
        values = window_view(x, sweeps, lowest(x.dtype))
        positions = window_view(np.arange(prod(x.shape[2:])).reshape(1, 1, *x.shape[2:]), sweeps, -1)
        found = np.zeros(best.shape, INT64)
        for tap in reversed(list(np.ndindex(*self.kernel))):
            value, position = (view[(slice(None), slice(None), *tap)] for view in (values, positions))
            found = np.where(((value == best) | (value != value)) & (position >= 0), position, found)
        return found

    def expand(self, x: Value) -> Value:
        sweeps = self.sweeps_of(x)
        windows = gather_windows(x, sweeps, lowest(x.dtype))
        wins = ops.Equal()(windows, ops.Max(axes=(-1,), keep_dims=True)(windows))
        if is_float(x.dtype):
            wins |= ops.IsNan()(windows)
        return ops.Min(axes=(-1,))(ops.Where()(wins, window_positions(sweeps), prod([s.size for s in sweeps])))


class AveragePool(Pool):
    """`count_include_pad` counts the padding as zeros, but never what `ceil_mode` adds to it."""

    count_include_pad: bool = False

    def resolved(self, x: Value, kernel: Shape) -> Self:
        op = super().resolved(x, kernel)
        if self.count_include_pad and self.ceil_mode and not self.auto_pad and any(self.pads):
            declared = self.completed(len(kernel))
            return op if op.pads == declared.pads else declared
        return op.replace(count_include_pad=False) if self.ceil_mode and not self.auto_pad else op

    def _counted(self, axis: int, sweep: Sweep) -> tuple[Size, Size]:
        """The range of coordinates that count toward an average."""
        if not self.count_include_pad:
            return 0, sweep.size
        return -sweep.before, sweep.size + Windowed.sweep(self, axis, sweep.size, sweep.kernel).after

    def counts(self, sweeps: Sequence[Sweep], dtype: Any) -> Value:
        """What each window's sum is divided by."""
        if not self.ceil_mode and (self.count_include_pad or not (self.auto_pad or any(self.pads))):
            return constant(prod(self.kernel), dtype)
        counts = []
        for axis, sweep in enumerate(sweeps):
            at, (low, high) = sweep.coordinates(), self._counted(axis, sweep)
            count = ops.Sum(axes=(1,))(ops.cast((at >= low) & (at < high), dtype))
            counts.append(ops.expand_dims(count, *range(1, len(sweeps) - axis)))
        return reduce(mul, counts)

    def compute(self, x: Array) -> Array:
        sweeps, counts = self.sweeps(x.shape[2:], self.kernel), np.ones((), x.dtype)
        for axis, s in enumerate(sweeps):
            at = np.arange(s.steps)[:, None] * s.stride - s.before + np.arange(s.kernel) * s.dilation
            low, high = self._counted(axis, s)
            counts = counts[..., None] * ((at >= low) & (at < high)).sum(1, x.dtype)
        return ops.Div().compute(_combine_windows(np.add, x, sweeps, 0), counts)

    def expand(self, x: Value) -> Value:
        sweeps, wide = self.sweeps_of(x), widened(x)
        return ops.cast(ops.Sum(axes=(-1,))(gather_windows(wide, sweeps)) / self.counts(sweeps, wide.dtype), x.dtype)

    def after_padding(self, x: Value) -> Value:
        """The same, with the padding in an op of its own."""
        sweeps = self.sweeps_of(x)
        means = self.padded_as([]).replace(count_include_pad=True)(pad_for(x, sweeps))
        if self.count_include_pad and not self.ceil_mode:
            return means
        return means * (prod(self.kernel) / self.counts(sweeps, x.dtype))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self.input_gradient(sizes_of(node.inputs[0])[2:], grad)]

    def input_gradient(self, sizes: Sequence[Size], grad: Value) -> Value:
        """The gradient of an input with these spatial sizes."""
        sweeps = self.sweeps(sizes, self.kernel)
        counts = self.counts(sweeps, grad.dtype)
        pads = [s.extent - 1 - s.before for s in sweeps] + [s.extent - 1 - s.after for s in sweeps]
        if max(self.strides) == 1 and min(pads) >= 0:
            mirror = self.replace(auto_pad="", pads=pads, ceil_mode=False, count_include_pad=True)
            return mirror(grad * (prod(self.kernel) / counts))
        batch, channels, *steps = sizes_of(grad)
        shares = ops.reshape(grad / counts, [batch * channels, 1, *steps])
        ones = ops.full([1, 1, *self.kernel], 1, grad.dtype)
        return ops.reshape(spread(shares, ones, sweeps, 1), [batch, channels, *sizes])
