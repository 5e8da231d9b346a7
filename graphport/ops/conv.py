"""Convolution and its transpose, channels first, with any number of spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Array, Dim, Gradients, Node, Shape, TensorType, Value, is_static, merge_dims, multiply_dims
from graphport.ops.window import (
    Size,
    Sweep,
    Windowed,
    add_windows,
    crop,
    extent,
    gather_windows,
    interior,
    pad_for,
    per_channel,
    shape_for,
    sizes_of,
    window_view,
)

_MOST_UNFOLDED = 1 << 18  # elements of windows that are copied out at a time, so that they stay in the cache


class Convolution(Windowed, abstract=True):
    """Inputs: `x`, the weights, and perhaps a bias for each output channel."""

    groups: int = 1

    def shapes(self, x: Value, w: Value) -> tuple[Shape, Shape]:
        rank = len(self.strides) or (w if w.has_rank else x).rank - 2
        return shape_for(x, rank), shape_for(w, rank)

    def check_channels(self, given: Dim, taken: Dim, grouped: Dim) -> None:
        if is_static((given, taken)) and given != taken:
            raise GraphportError(f"the weights take {taken} channels, but the input has {given}")
        if self.groups < 1 or (isinstance(grouped, int) and grouped % self.groups):
            raise GraphportError(f"{grouped} channels do not make {self.groups} groups")


def add_bias(y: Value, bias: Value | None = None) -> Value:
    return y if bias is None else y + per_channel(bias, y)


def _bias_gradient(grad: Value) -> Value:
    return ops.Sum(axes=(0, *range(2, grad.rank)))(grad)


def _bias_type(x: Value, w: Value, bias: Sequence[Value], channels: Dim) -> tuple[Any, Dim]:
    """The output's dtype and channels, which the bias must agree with."""
    if bias and bias[0].has_rank:
        if bias[0].rank != 1:
            raise GraphportError(f"the bias must be a vector, not {bias[0].type}")
        channels = merge_dims(channels, bias[0].shape[0])
    return ops.common_dtype(x, w, *bias), channels


class Conv(Convolution):
    """Cross-correlation with weights [out, in / groups, *kernel]."""

    def simplify(self, x: Value, w: Value, *bias: Value) -> Value | None:
        op = self.resolved(x, self.shapes(x, w)[1][2:])
        return None if op == self else op(x, w, *bias)

    def infer(self, x: Value, w: Value, *bias: Value) -> TensorType:
        (batch, channels, *sizes), (out, taken, *kernel) = self.shapes(x, w)
        self.check_channels(channels, multiply_dims([taken, self.groups]), out)
        dtype, out = _bias_type(x, w, bias, out)
        return TensorType(dtype, (batch, out, *self.output_sizes(tuple(sizes), tuple(kernel))))

    def sweeps_of(self, x: Value, w: Value) -> list[Sweep]:
        return self.sweeps(sizes_of(x)[2:], sizes_of(w)[2:])

    def compute(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        self.check_channels(x.shape[1], w.shape[1] * self.groups, len(w))
        sweeps, groups = self.sweeps(x.shape[2:], w.shape[2:]), self.groups
        steps, depth = [s.steps for s in sweeps], prod(w.shape[1:])
        windows = window_view(x, sweeps, 0).reshape(len(x), groups, *w.shape[1:], *steps)
        filters = np.ascontiguousarray(w).reshape(groups, len(w) // groups, depth)
        y = np.empty((len(x), groups, len(w) // groups, prod(steps)), x.dtype)
        at_once = max(_MOST_UNFOLDED // max(depth * prod(steps), 1), 1)  # groups, and then whole images
        images = max(at_once // groups, 1)
        for image in range(0, len(x), images):
            for group in range(0, groups, at_once):
                part = slice(image, image + images), slice(group, group + at_once)
                columns = np.ascontiguousarray(windows[part])
                np.matmul(filters[part[1]], columns.reshape(*columns.shape[:2], depth, prod(steps)), out=y[part])
        if bias is not None:
            y += bias.reshape(groups, -1, 1)
        return y.reshape(len(x), len(w), *steps)

    def expand(self, x: Value, w: Value, bias: Value | None = None) -> Value:
        sweeps, groups = self.sweeps_of(x, w), self.groups
        batch, (out, taken, *kernel), steps = ops.dim(x, 0), sizes_of(w), [s.steps for s in sweeps]
        grouped = ops.reshape(gather_windows(x, sweeps), [batch, groups, taken, prod(steps), prod(kernel)])
        columns = ops.reshape(ops.matrix_transpose(grouped), [batch, groups, taken * prod(kernel), prod(steps)])
        y = ops.reshape(w, [groups, out // groups, taken * prod(kernel)]) @ columns
        return add_bias(ops.reshape(y, [batch, out, *steps]), bias)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, w = node.inputs[:2]
        return [
            lambda: self.input_gradient(sizes_of(x)[2:], w, grad),
            lambda: self.weight_gradient(x, sizes_of(w)[2:], grad),
            lambda: _bias_gradient(grad),
        ]

    def input_gradient(self, sizes: Sequence[Size], w: Value, grad: Value) -> Value:
        """The gradient of an input with these spatial sizes."""
        sweeps = self.sweeps(sizes, sizes_of(w)[2:])
        pads = [s.extent - 1 - s.before for s in sweeps] + [s.extent - 1 - s.after for s in sweeps]
        if max(self.strides) == 1 and is_static(pads) and min(pads) >= 0:
            return self.replace(auto_pad="", pads=pads)(grad, mirrored(w, self.groups))
        return spread(grad, w, sweeps, self.groups)

    def weight_gradient(self, x: Value, kernel: Sequence[Size], grad: Value) -> Value:
        """A convolution that sums over the batch, with `grad` for its weights."""
        batch, channels, *sizes = sizes_of(x)
        sweeps, taken = self.sweeps(sizes, kernel), channels // self.groups
        if self.groups == 1:
            x = _swap_first_axes(x)
        else:
            grouped = ops.reshape(x, [batch, self.groups, taken, prod(sizes)])
            x = ops.reshape(ops.transpose(grouped, (2, 1, 0, 3)), [taken, self.groups * batch, *sizes])
        op = self.replace(strides=self.dilations, dilations=self.strides)
        if self.auto_pad:
            op, x = op.padded_as([]), pad_for(x, sweeps)
        return _swap_first_axes(_leading(op(x, _swap_first_axes(grad)), kernel))


def _swap_first_axes(x: Value) -> Value:
    return ops.move_axis(x, 0, 1)


def _leading(x: Value, sizes: Sequence[Size]) -> Value:
    return ops.slice_axes(x, [0] * len(sizes), sizes, range(2, x.rank))


def mirrored(w: Value, groups: int) -> Value:
    """The weights that undo a convolution's flow: channels swapped within each group, and the kernel reversed."""
    out, taken, *kernel = sizes_of(w)
    if axes := [axis for axis, size in enumerate(kernel, 2) if size != 1]:
        w = ops.reverse(w, *axes)
    if groups == 1:
        return _swap_first_axes(w)
    grouped = ops.reshape(w, [groups, out // groups, taken, prod(kernel)])
    return ops.reshape(ops.move_axis(grouped, 1, 2), [groups * taken, out // groups, *kernel])


def spread(x: Value, w: Value, sweeps: Sequence[Sweep], groups: int, *bias: Value) -> Value:
    """The transposed convolution onto the axes that `sweeps` describe. Their `before` may be negative."""
    strides, dilations = zip(*[(s.stride, s.dilation) for s in sweeps])
    op = ConvTranspose(strides=strides, dilations=dilations, groups=groups)
    befores = [s.before for s in sweeps]
    missing = [s.before + s.size - ((count - 1) * s.stride + s.extent) for s, count in zip(sweeps, sizes_of(x)[2:])]
    if is_static(befores + missing) and min(befores) >= 0:
        op = op.replace(pads=befores + [max(-n, 0) for n in missing], output_padding=[max(n, 0) for n in missing])
        return op(x, w, *bias)
    return add_bias(crop(op(x, w), befores, [s.size for s in sweeps]), *bias)


class ConvTranspose(Convolution):
    """Adds each input element, times weights [in, out / groups, *kernel], into a window of the output.

    `pads` are cut from the result, and `output_padding` extends its far ends. It takes no `auto_pad`.
    """

    output_padding: tuple[int, ...] = ()

    def simplify(self, x: Value, w: Value, *bias: Value) -> Value | None:
        rank = len(self.shapes(x, w)[1]) - 2
        op = self.completed(rank).replace(output_padding=self.output_padding or (0,) * rank)
        if op.auto_pad or len(op.output_padding) != rank:
            raise GraphportError(f"{self!r} does not fit {rank} spatial axes")
        return None if op == self else op(x, w, *bias)

    def output_size(self, axis: int, count: Size, kernel: Size) -> Size:
        cut = sum(self.pads[axis :: len(self.strides)]) - self.output_padding[axis]
        return count * self.strides[axis] + (extent(kernel, self.dilations[axis]) - self.strides[axis] - cut)

    def output_sweeps(self, counts: Sequence[Size], kernel: Sequence[Size]) -> list[Sweep]:
        """How the windows, of which there are `counts`, lie in the output."""
        sweeps = self.sweeps([self.output_size(axis, *pair) for axis, pair in enumerate(zip(counts, kernel))], kernel)
        return [sweep._replace(after=sweep.after - extra) for sweep, extra in zip(sweeps, self.output_padding)]

    def infer(self, x: Value, w: Value, *bias: Value) -> TensorType:
        (batch, channels, *counts), (taken, out, *kernel) = self.shapes(x, w)
        self.check_channels(channels, taken, taken)
        sizes = [self.output_size(a, *pair) if is_static(pair) else None for a, pair in enumerate(zip(counts, kernel))]
        if any(size is not None and size < 0 for size in sizes):
            raise GraphportError(f"the padding {list(self.pads)} is larger than the output")
        dtype, out = _bias_type(x, w, bias, multiply_dims([out, self.groups]))
        return TensorType(dtype, (batch, out, *sizes))

    def compute(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        (batch, channels, *counts), (taken, out, *kernel) = x.shape, w.shape
        self.check_channels(channels, taken, taken)
        sweeps, groups = self.output_sweeps(counts, kernel), self.groups
        filters = w.reshape(groups, taken // groups, out * prod(kernel)).swapaxes(1, 2)
        rows = x.reshape(batch, groups, taken // groups, prod(counts))
        product = filters * rows if taken == groups else filters @ rows
        windows = product.reshape(batch, groups * out, *kernel, *counts)
        y = np.zeros((batch, groups * out, *[s.before + s.size + max(s.after, 0) for s in sweeps]), x.dtype)
        for tap in np.ndindex(*kernel):
            cuts = [slice(i * s.dilation, i * s.dilation + s.steps * s.stride, s.stride) for i, s in zip(tap, sweeps)]
            y[:, :, *cuts] += windows[:, :, *tap]
        y = y[interior(sweeps)]
        return y if bias is None else y + bias.reshape(-1, *[1] * len(kernel))

    def expand(self, x: Value, w: Value, bias: Value | None = None) -> Value:
        (batch, _, *counts), (taken, out, *kernel), groups = sizes_of(x), sizes_of(w), self.groups
        filters = ops.matrix_transpose(ops.reshape(w, [groups, taken // groups, out * prod(kernel)]))
        product = filters @ ops.reshape(x, [batch, groups, taken // groups, prod(counts)])
        windows = ops.matrix_transpose(ops.reshape(product, [batch, groups * out, prod(kernel), prod(counts)]))
        return add_bias(add_windows(windows, self.output_sweeps(counts, kernel)), bias)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, w = node.inputs[:2]
        conv = Conv(strides=self.strides, dilations=self.dilations, pads=self.pads, groups=self.groups)
        return [
            lambda: ops.reshape_like(_leading(conv(grad, w), sizes_of(x)[2:]), x),
            lambda: conv.weight_gradient(grad, sizes_of(w)[2:], x),
            lambda: _bias_gradient(grad),
        ]
