"""Reading convolutions and their gradients."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Dim, Value, is_static
from graphport.mappings import SourceNode, fixed
from graphport.mappings.tensorflow import reads
from graphport.mappings.tensorflow.einsum import axis_lists
from graphport.mappings.tensorflow.window import Layout, sizes_in
from graphport.ops.blocks import spaced
from graphport.ops.conv import Conv, ConvTranspose
from graphport.ops.window import as_size, crop, sizes_of

# The fields of XLA's ConvolutionDimensionNumbers, in the order of a channels-first tensor's axes.
_XLA_INPUT, _XLA_WEIGHTS, _XLA_OUTPUT = (7, 8, 11), (4, 3, 6), (9, 10, 12)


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


@reads("XlaConv", "XlaConvV2", op=Conv)
def read_xla_conv(
    node: SourceNode, x: Value, w: Value, strides: Value, pads: Value, spacing: Value, dilations: Value, groups: Value
) -> Value:
    node.ignore("precision_config")
    fields = axis_lists(node["dimension_numbers"])
    x_perm, w_perm, y_perm = (
        (fields[first] or [0]) + (fields[second] or [0]) + fields[spatial]
        for first, second, spatial in (_XLA_INPUT, _XLA_WEIGHTS, _XLA_OUTPUT)
    )
    dtype = node.get("preferred_element_type", x.dtype)
    wide = max(dtype, x.dtype, w.dtype, key=lambda candidate: candidate.itemsize)
    x, w = ops.transpose(ops.cast(x, wide), x_perm), ops.transpose(ops.cast(w, wide), w_perm)
    gaps = fixed(spacing).tolist() or [1] * (x.rank - 2)
    x, sides = spaced(x, gaps), sizes_in(ops.reshape(pads, [-1]), 2 * len(gaps))
    before, after = sides[::2], [side - (gap - 1) for side, gap in zip(sides[1::2], gaps)]
    op = Conv(strides=fixed(strides).tolist(), dilations=fixed(dilations).tolist(), groups=fixed(groups).item())
    if is_static(before + after) and min(before + after) >= 0:
        op = op.replace(pads=before + after)
    else:
        x = crop(x, [-side for side in before], [n + a + b for n, a, b in zip(sizes_of(x)[2:], before, after)])
    y = op(x, w)
    if (parts := node.get("batch_group_count", 1)) > 1:  # each part of the batch meets its own part of the filters
        pieces = ops.split(y, parts, 0)
        y = ops.concat([ops.split(piece, parts, 1)[index] for index, piece in enumerate(pieces)], 1)
    return ops.cast(ops.transpose(y, ops.inverse(y_perm)), dtype)
