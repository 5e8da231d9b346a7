"""The geometry that convolution and pooling share: a window that slides over the axes after batch and channels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import and_
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Array, Dim, Op, Shape, Value, is_static

Size: TypeAlias = Any  # an int, or an int64 scalar Value where only a run can tell


def as_size(scalar: Value) -> Size:
    return int(scalar.constant) if scalar.is_constant else scalar


def sizes_of(x: Value) -> list[Size]:
    return [as_size(size) for size in ops.dims(x)]


def larger(a: Size, b: Size) -> Size:
    return max(a, b) if is_static((a, b)) else ops.Maximum()(a, b)


def extent(kernel: Size, dilation: int) -> Size:
    """How many elements a window spans."""
    return kernel if dilation == 1 else (kernel - 1) * dilation + 1


def per_channel(vector: Value, like: Value) -> Value:
    """A vector in a shape that broadcasts along axis 1 of `like`."""
    return ops.expand_dims(vector, *range(1, like.rank - 1))


def flatten_space(x: Value) -> Value:
    """`x` as [batch, channels, positions]."""
    batch, channels, *sizes = sizes_of(x)
    return ops.reshape(x, [batch, channels, prod(sizes)])


class Sweep(NamedTuple):
    """How a window moves along one axis."""

    size: Size
    kernel: Size
    stride: int
    dilation: int
    before: Size
    after: Size

    @property
    def extent(self) -> Size:
        return extent(self.kernel, self.dilation)

    @property
    def steps(self) -> Size:
        """The output's size."""
        return (self.size + (self.before + self.after - self.extent + self.stride)) // self.stride

    def coordinates(self) -> Value:
        """What each step reads, as [steps, kernel]. Padding lies outside 0 to `size`."""
        starts = ops.arange(self.steps) * self.stride - self.before
        return ops.expand_dims(starts, 1) + ops.arange(self.kernel) * self.dilation


class Windowed(Op, abstract=True):
    """`pads` holds all befores, then all afters. Empty properties stand for steps of 1 and no padding.

    `auto_pad` "SAME_UPPER" or "SAME_LOWER" pads so that each size is divided by its stride, rounded up; an odd
    element goes after or before. It gives way to `pads` as soon as those can be told.
    """

    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    auto_pad: str = ""

    def sweep(self, axis: int, size: Size, kernel: Size) -> Sweep:
        stride, dilation = self.strides[axis], self.dilations[axis]
        if not self.auto_pad:
            return Sweep(size, kernel, stride, dilation, *self.pads[axis :: len(self.strides)])
        span = extent(kernel, dilation)
        total = span - 1 if stride == 1 or span == 1 else larger(span - 1 - (size + (stride - 1)) % stride, 0)
        before = (total if self.auto_pad == "SAME_UPPER" else total + 1) // 2
        return Sweep(size, kernel, stride, dilation, before, total - before)

    def sweeps(self, sizes: Sequence[Size], kernel: Sequence[Size]) -> list[Sweep]:
        return [self.sweep(axis, *pair) for axis, pair in enumerate(zip(sizes, kernel, strict=True))]

    def completed(self, rank: int) -> Self:
        """With an entry in each property for each of `rank` spatial axes."""
        strides, dilations = self.strides or (1,) * rank, self.dilations or (1,) * rank
        pads = self.pads or (0,) * 2 * rank
        if not len(strides) == len(dilations) == len(pads) / 2 == rank > 0:
            raise GraphportError(f"{self!r} does not fit {rank} spatial axes")
        if min(strides + dilations) < 1 or min(pads) < 0:
            raise GraphportError("strides and dilations must be positive, and padding cannot be negative")
        if self.auto_pad not in ("", "SAME_UPPER", "SAME_LOWER"):
            raise GraphportError(f"{self.auto_pad!r} is no kind of padding")
        return self.replace(strides=strides, dilations=dilations, pads=pads)

    def resolved(self, x: Value, kernel: Shape) -> Self:
        """Completed, and with explicit padding if that can be told."""
        op, sizes = self.completed(len(kernel)), shape_for(x, len(kernel))[2:]
        is_told = (isinstance(n, int) or s == 1 or k == 1 for n, s, k in zip(sizes, op.strides, kernel))
        return op.padded_as(op.sweeps(sizes, kernel)) if op.auto_pad and is_static(kernel) and all(is_told) else op

    def padded_as(self, sweeps: Sequence[Sweep]) -> Self:
        """With the padding of `sweeps`, which must be known. Without any: with no padding."""
        return self.replace(auto_pad="", pads=[s.before for s in sweeps] + [s.after for s in sweeps])

    def output_sizes(self, sizes: Shape, kernel: Shape) -> Shape:
        return tuple([self._output_size(axis, *pair) for axis, pair in enumerate(zip(sizes, kernel))])

    def _output_size(self, axis: int, size: Dim, kernel: Dim) -> Dim:
        if is_static((size, kernel)):
            if (steps := self.sweep(axis, size, kernel).steps) < 0:
                raise GraphportError(f"a window of {kernel} does not fit an axis of size {size}")
            return steps
        if self.auto_pad and isinstance(size, int):
            return -(-size // self.strides[axis])
        keeps_size = self.auto_pad or (isinstance(kernel, int) and self.sweep(axis, 0, kernel).steps == 0)
        return size if self.strides[axis] == 1 and keeps_size else None


def shape_for(x: Value, spatial_rank: int) -> Shape:
    """The shape of a tensor that must have this many spatial axes."""
    if x.has_rank and x.rank != spatial_rank + 2:
        raise GraphportError(f"expected a tensor of rank {spatial_rank + 2}, not {x.type}")
    return x.shape if x.has_rank else (None,) * (spatial_rank + 2)


def pad_for(x: Value, sweeps: Sequence[Sweep], fill: Any = None) -> Value:
    return ops.pad(x, [s.before for s in sweeps], [s.after for s in sweeps], fill)


def crop(x: Value, starts: Sequence[Size], sizes: Sequence[Size]) -> Value:
    """A box of the spatial axes, with zeros where it reaches outside."""
    batch, channels, *given = sizes_of(x)
    missing = [larger(start + size - length, 0) for start, size, length in zip(starts, sizes, given)]
    x = ops.pad(x, [larger(-start, 0) for start in starts], missing)
    starts = [larger(start, 0) for start in starts]
    x = ops.slice_axes(x, starts, [start + size for start, size in zip(starts, sizes)], range(2, x.rank))
    return ops.reshape(x, [batch, channels, *sizes])  # tells inference the sizes


def interior(sweeps: Sequence[Sweep]) -> Any:
    """The index of what is not padding."""
    return (..., *[slice(s.before, s.before + s.size) for s in sweeps])


def pad_array(x: Array, sweeps: Sequence[Sweep], fill: Any) -> Array:
    if not any(s.before or s.after for s in sweeps):
        return x
    padded = np.full((*x.shape[:2], *[s.before + s.size + s.after for s in sweeps]), fill, x.dtype)
    padded[interior(sweeps)] = x
    return padded


def window_view(x: Array, sweeps: Sequence[Sweep], fill: Any) -> Array:
    """[batch, channels, *kernel, *steps], without a copy of each window."""
    x = pad_array(x, sweeps, fill)
    shape = [*x.shape[:2], *[s.kernel for s in sweeps], *[s.steps for s in sweeps]]
    within, between = zip(*[(s.dilation * step, s.stride * step) for s, step in zip(sweeps, x.strides[2:])])
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides[:2], *within, *between), writeable=False)


def window_positions(sweeps: Sequence[Sweep]) -> Value:
    """[*steps, window]: the flat position that each element of each window reads. Padding is one past the last."""
    rank, positions, inside = len(sweeps), [], []
    for axis, sweep in enumerate(sweeps):
        at = ops.expand_dims(sweep.coordinates(), *[a for a in range(2 * rank) if a % rank != axis])
        positions.append(at * prod([later.size for later in sweeps[axis + 1 :]]))
        inside.append((at >= 0) & (at < sweep.size))
    flat = ops.Where()(reduce(and_, inside), ops.add_all(*positions), prod([s.size for s in sweeps]))
    return ops.reshape(flat, [*[s.steps for s in sweeps], prod([s.kernel for s in sweeps])])


def gather_windows(x: Value, sweeps: Sequence[Sweep], fill: Any = None, axis: int = 2) -> Value:
    """`x` with its spatial axes, which start at `axis`, replaced by [*steps, window]."""
    sizes = sizes_of(x)
    flat = ops.reshape(x, [*sizes[:axis], prod([s.size for s in sweeps]), *sizes[axis + len(sweeps) :]])
    if any(s.before != 0 or s.after != 0 for s in sweeps):
        flat = ops.pad(flat, [], [int(a == axis) for a in range(flat.rank)], fill)
    return ops.Gather(axis=axis)(flat, window_positions(sweeps))


def add_windows(windows: Value, sweeps: Sequence[Sweep]) -> Value:
    """The opposite of `gather_windows`: adds [batch, channels, steps, window] up into an image."""
    batch, channels, *rest = sizes_of(windows)
    sizes, rows = [s.size for s in sweeps], ops.reshape(windows, [batch, channels, prod(rest)])
    length: Size = prod(sizes) + 1
    sums = ops.add_at(rows, ops.reshape(window_positions(sweeps), [-1]), length, 2)
    return ops.reshape(sums[:, :, :-1], [batch, channels, *sizes])
