"""Pools, their gradients, and other ops on windows."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, TypeVar

from graphport import ops
from graphport.ir import Results, Value, is_integer, lowest
from graphport.mappings import SourceNode, fixed
from graphport.mappings.tensorflow import reads, writes
from graphport.mappings.tensorflow.window import Layout, emit_windowed, named_padding, sizes_in
from graphport.ops.conv import Conv
from graphport.ops.pool import AveragePool, MaxPool, Pool
from graphport.ops.window import Size, flatten_space, gather_windows, sizes_of

AnyPool = TypeVar("AnyPool", bound=Pool)


def _window(node: SourceNode, given: tuple[Value, ...]) -> tuple[Layout, list[int], list[int]]:
    """The layout, kernel and strides. The V2 ops are given the last two as inputs."""
    kernel, strides = [fixed(vector).tolist() for vector in given] or (node["ksize"], node["strides"])
    return Layout(node, len(kernel) - 2), kernel, strides


def _pool(kind: type[AnyPool], node: SourceNode, *given: Value) -> tuple[Layout, AnyPool]:
    layout, kernel, strides = _window(node, given)
    op = kind(kernel=layout.spatial(kernel), strides=layout.spatial(strides), **layout.padding())
    return layout, op.completed(layout.rank)


@reads("AvgPool", "AvgPool3D", op=AveragePool)
def read_average_pool(node: SourceNode, x: Value) -> Value:
    layout, op = _pool(AveragePool, node)
    return layout.leave(op(layout.enter(x)))


@reads("MaxPool", "MaxPoolV2", "MaxPool3D", op=MaxPool)
def read_max_pool(node: SourceNode, x: Value, *given: Value) -> Value:
    layout, kernel, strides = _window(node, given)
    depth = layout.ordered(kernel)[1]
    if 1 < depth == layout.ordered(strides)[1] == prod(kernel) == prod(strides):
        layout.padding()  # the depth must divide the channels, so nothing is padded
        batch, channels, *sizes = sizes_of(x := layout.enter(x))
        return layout.leave(ops.Max(axes=(2,))(ops.reshape(x, [batch, channels // depth, depth, *sizes])))
    return layout.leave(_pool(MaxPool, node, *given)[1](layout.enter(x)))


@reads("AvgPoolGrad", "AvgPool3DGrad", op=AveragePool)
def read_average_pool_gradient(node: SourceNode, shape: Value, grad: Value) -> Value:
    layout, op = _pool(AveragePool, node)
    sizes = layout.ordered(sizes_in(shape, layout.rank + 2))[2:]
    return layout.leave(op.input_gradient(sizes, layout.enter(grad)))


@reads("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", op=MaxPool)
def read_max_pool_gradient(node: SourceNode, x: Value, y: Value, grad: Value, *given: Value) -> Value:
    layout, op = _pool(MaxPool, node, *given)
    return layout.leave(op.input_gradient(layout.enter(x), layout.enter(grad)))


@reads("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad", op=MaxPool)
def read_max_pool_second_gradient(node: SourceNode, x: Value, y: Value, grad: Value, *given: Value) -> Value:
    layout, op = _pool(MaxPool, node, *given)
    winners = op.winners(layout.enter(x))
    picked = ops.GatherElements(axis=2)(flatten_space(layout.enter(grad)), flatten_space(winners))
    return layout.leave(ops.reshape_like(picked, winners))


@reads("MaxPoolWithArgmax", op=MaxPool)
def read_max_pool_with_argmax(node: SourceNode, x: Value) -> Results:
    layout, op = _pool(MaxPool, node)
    _, channels, *sizes = sizes_of(x := layout.enter(x))
    index = op.winners(x) * channels + ops.position_along(x, 1)
    if node["include_batch_in_index"]:
        index += ops.position_along(x, 0) * prod(sizes, start=channels)
    return layout.leave(op(x)), layout.leave(index)


def _windows(node: SourceNode, x: Value, kernel: Sequence[Size], fill: Any = None) -> Value:
    """[batch, rows, columns, window, channels]."""
    layout = Layout(node, 2)
    x = layout.leave(layout.enter(x))
    sweeps = Conv(**layout.window("rates")).completed(2).sweeps(sizes_of(x)[1:-1], kernel)
    return gather_windows(x, sweeps, fill, axis=1)


@reads("ExtractImagePatches", op=ops.Gather)
def read_patches(node: SourceNode, x: Value) -> Value:
    windows = _windows(node, x, Layout(node, 2).spatial(node["ksizes"]))
    *leading, window, channels = sizes_of(windows)
    return ops.reshape(windows, [*leading, window * channels])


@reads("Dilation2D", op=ops.Max)
def read_dilation(node: SourceNode, x: Value, w: Value) -> Value:
    height, width, channels = sizes_of(w)
    sums = _windows(node, x, [height, width], lowest(x.dtype)) + ops.reshape(w, [height * width, channels])
    if is_integer(x.dtype):  # the padding does not stay the lowest number when a weight is added
        is_inside = _windows(node, ops.full(ops.shape_of(x), True), [height, width], False)
        sums = ops.Where()(is_inside, sums, lowest(x.dtype))
    return ops.Max(axes=(3,))(sums)


def _emit_pool(kind: str, op: Pool, x: Value, padding: str) -> Value:
    kernel = (1,) * (len(op.kernel) == 1) + op.kernel
    return emit_windowed(kind + "3D" * (len(kernel) == 3), op, lambda x: [x], x, ksize=(1, *kernel, 1), padding=padding)


@writes(MaxPool, "MaxPool", "MaxPool3D")
def write_max_pool(op: MaxPool, x: Value) -> Value | None:
    if len(op.kernel) > 3 or max(op.dilations) > 1:
        return None
    if padding := named_padding(op, op.sweeps_of(x)):
        return _emit_pool("MaxPool", op, x, padding)
    return op.after_padding(x)


@writes(AveragePool, "AvgPool", "AvgPool3D")
def write_average_pool(op: AveragePool, x: Value) -> Value | None:
    if len(op.kernel) > 3 or max(op.dilations) > 1:
        return None
    padding = named_padding(op, op.sweeps_of(x))
    if padding == "VALID" or (padding and not op.count_include_pad):
        return _emit_pool("AvgPool", op, x, padding)
    return op.after_padding(x)
