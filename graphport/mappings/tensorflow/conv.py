"""Reading convolutions and their gradients."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import INT64, Dim, Value, is_static
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.mappings.tensorflow.window import Layout
from graphport.ops.conv import Conv, ConvTranspose
from graphport.ops.window import Size, as_size, sizes_of


def _layout(node: SourceNode) -> Layout:
    node.ignore("use_cudnn_on_gpu")
    return Layout(node, len(node["strides"]) - 2)


def _is_depthwise(node: SourceNode) -> bool:
    return node.kind.startswith("Depthwise")


def _weights(node: SourceNode, w: Value) -> Value:
    """From [*kernel, in, out], or for a depthwise op from [*kernel, in, multiplier]."""
    rank = len(node["strides"]) - 2
    if _is_depthwise(node):
        height, width, channels, multiplier = (as_size(ops.dim(w, axis)) for axis in range(4))
        w = ops.reshape(w, [height, width, 1, channels * multiplier])
    return ops.transpose(w, (rank + 1, rank, *range(rank)))


def _conv(node: SourceNode, layout: Layout, channels: Any, taken: Any) -> Conv:
    """`taken` is the size of the filter's input axis. Where sizes are open, one group is taken: more fail to run."""
    if _is_depthwise(node):
        groups = taken if isinstance(taken, int) else channels
        if not isinstance(groups, int):
            raise UnsupportedError("the number of channels must be known; fix it with --input-shape")
    else:
        groups = max(channels // taken, 1) if is_static((channels, taken)) and taken else node.get("groups", 1)
    node.ignore("groups")
    return Conv(groups=groups, **layout.window()).completed(layout.rank)


def _taken(w: Value) -> Dim:
    return w.shape[-2] if w.has_rank else None


def sizes_in(shape: Value, count: int) -> list[Size]:
    shape = ops.cast(shape, INT64)
    return [as_size(shape[axis]) for axis in range(count)]


@reads("Conv2D", "Conv3D", "Conv", "DepthwiseConv2dNative", op=Conv)
def read_conv(node: SourceNode, x: Value, w: Value) -> Value:
    node.ignore("batch_dims")
    layout = _layout(node)
    batch = sizes_of(x)[: x.rank - layout.rank - 1] if node.kind == "Conv" and x.has_rank else [None]
    if len(batch) != 1:
        x = ops.reshape(x, [ops.Prod()(ops.vector(batch)), *sizes_of(x)[len(batch) :]])
    x = layout.enter(x)
    y = layout.leave(_conv(node, layout, x.shape[1], _taken(w))(x, _weights(node, w)))
    return y if len(batch) == 1 else ops.reshape(y, [*batch, *sizes_of(y)[1:]])


@reads("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput", op=ConvTranspose)
def read_input_gradient(node: SourceNode, shape: Value, w: Value, grad: Value) -> Value:
    layout = _layout(node)
    if shape.size == layout.rank:  # only the spatial sizes
        channels, sizes = None, sizes_in(shape, layout.rank)
    else:
        _, channels, *sizes = layout.ordered(sizes_in(shape, layout.rank + 2))
    conv = _conv(node, layout, channels, _taken(w))
    return layout.leave(conv.input_gradient(sizes, _weights(node, w), layout.enter(grad)))


@reads("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter", op=Conv)
def read_weight_gradient(node: SourceNode, x: Value, shape: Value, grad: Value) -> Value:
    layout = _layout(node)
    x, sizes = layout.enter(x), sizes_in(shape, layout.rank + 2)
    found = _conv(node, layout, x.shape[1], sizes[-2]).weight_gradient(x, sizes[:-2], layout.enter(grad))
    return ops.reshape(ops.transpose(found, (*range(2, x.rank), 1, 0)), sizes)


@reads("Conv3DBackpropInput", op=ConvTranspose)
def read_input_gradient_like(node: SourceNode, x: Value, w: Value, grad: Value) -> Value:
    return read_input_gradient(node, ops.shape_of(x), w, grad)


@reads("Conv3DBackpropFilter", op=Conv)
def read_weight_gradient_like(node: SourceNode, x: Value, w: Value, grad: Value) -> Value:
    return read_weight_gradient(node, x, ops.shape_of(w), grad)
