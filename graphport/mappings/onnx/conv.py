"""Convolutions."""

from __future__ import annotations

from math import prod
from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Shape, Value, is_static
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.ops.conv import Conv, ConvTranspose, spread
from graphport.ops.deform import DeformConv
from graphport.ops.window import Windowed, add_windows, as_size, larger, pad_for, sizes_of


def window_properties(node: SourceNode) -> dict[str, Any]:
    auto_pad = node.get("auto_pad", "NOTSET")
    properties = {key: node.get(key, ()) for key in ("strides", "dilations", "pads")}
    if auto_pad in ("NOTSET", ""):
        return properties
    return properties | {"pads": (), "auto_pad": "" if auto_pad == "VALID" else auto_pad}


def _checked_weights(node: SourceNode, w: Value) -> Value:
    """With the sizes of the attribute `kernel_shape`."""
    kernel = node.get("kernel_shape")
    if not kernel or (w.has_rank and w.shape[2:] == tuple(kernel)):
        return w
    if w.has_rank and is_static(w.shape[2:]):
        raise GraphportError(f"its kernel_shape {list(kernel)} does not fit the weights {w.type}")
    return ops.reshape(w, [ops.dim(w, 0), ops.dim(w, 1), *kernel])


@reads("Conv", op=Conv)
def read_conv(node: SourceNode, x: Value, w: Value, bias: Value | None = None) -> Value:
    return Conv(groups=node["group"], **window_properties(node))(x, _checked_weights(node, w), *_given(bias))


def _given(value: Value | None) -> list[Value]:
    return [] if value is None else [value]


@reads("ConvTranspose", op=ConvTranspose)
def read_conv_transpose(node: SourceNode, x: Value, w: Value, bias: Value | None = None) -> Value:
    w, biases = _checked_weights(node, w), _given(bias)
    rank, properties, wanted = w.rank - 2, window_properties(node), node.get("output_shape")
    extra = node.get("output_padding") or (0,) * rank
    op = ConvTranspose(groups=node["group"], output_padding=extra, **properties).completed(rank)
    if not (wanted or op.auto_pad):
        return op(x, w, *biases)
    is_upper, op = op.auto_pad == "SAME_UPPER", op.padded_as([]).completed(rank)
    if wanted:
        sweeps = op.output_sweeps(sizes_of(x)[2:], sizes_of(w)[2:])
        cuts = [larger(s.size - size, 0) for s, size in zip(sweeps, wanted[-rank:])]
        sweeps = [
            s._replace(size=n, before=(cut + (not is_upper)) // 2) for s, n, cut in zip(sweeps, wanted[-rank:], cuts)
        ]
        return spread(x, w, sweeps, op.groups, *biases)
    cuts = [max(op.output_size(axis, 0, w.static_dim(axis + 2)), 0) for axis in range(rank)]
    befores = [(cut + (not is_upper)) // 2 for cut in cuts]
    return op.replace(pads=befores + [cut - before for cut, before in zip(cuts, befores)])(x, w, *biases)


@reads("DeformConv", op=DeformConv)
def read_deform_conv(
    node: SourceNode, x: Value, w: Value, offsets: Value, bias: Value | None = None, mask: Value | None = None
) -> Value:
    if mask is None:
        batch, channels, *steps = sizes_of(offsets)
        mask = ops.full([batch, channels // len(steps), *steps], 1, x.dtype)
    op = DeformConv(groups=node["group"], offset_groups=node["offset_group"], **window_properties(node))
    return op(x, _checked_weights(node, w), offsets, mask, *_given(bias))


@reads("Col2Im", op=ops.ScatterNd)
def read_col2im(node: SourceNode, columns: Value, image: Value, block: Value) -> Value:
    rank, (batch, depth, steps) = len(image.content), sizes_of(columns)
    sizes, kernel = ([as_size(vector[axis]) for axis in range(rank)] for vector in (image, block))
    windows = ops.matrix_transpose(ops.reshape(columns, [batch, depth // prod(kernel), prod(kernel), steps]))
    return add_windows(windows, Conv(**window_properties(node)).completed(rank).sweeps(sizes, kernel))


def window_attributes(op: Windowed, kernel: Shape) -> dict[str, Any]:
    """Those that are not the default."""
    return {
        "kernel_shape": kernel if is_static(kernel) else None,
        "strides": op.strides if max(op.strides) > 1 else None,
        "dilations": op.dilations if max(op.dilations) > 1 else None,
        "pads": op.pads if any(op.pads) else None,
        "auto_pad": op.auto_pad or None,
    }


def pads_natively(op: Windowed, kernel: Any) -> bool:
    """ONNX Runtime's automatic padding ignores dilations, and turns negative where a stride skips elements."""
    if not op.auto_pad:
        return True
    return max(op.dilations) == 1 and is_static(kernel) and all(k >= s for k, s in zip(kernel, op.strides))


@writes(Conv, "Conv")
def write_conv(op: Conv, x: Value, w: Value, *bias: Value) -> Value | None:
    kernel = op.shapes(x, w)[1][2:]
    if w.size == 0 or 0 in op.shapes(x, w)[0][1:]:
        return None
    if not pads_natively(op, kernel):
        return op.padded_as([])(pad_for(x, op.sweeps_of(x, w)), w, *bias)
    return emit("Conv", x, w, *bias, group=op.groups if op.groups > 1 else None, **window_attributes(op, kernel))


@writes(ConvTranspose, "ConvTranspose")
def write_conv_transpose(op: ConvTranspose, x: Value, w: Value, *bias: Value) -> Value | None:
    if w.size == 0 or x.size == 0 or any(extra >= stride for extra, stride in zip(op.output_padding, op.strides)):
        return None
    extra, group = op.output_padding if any(op.output_padding) else None, op.groups if op.groups > 1 else None
    attributes = window_attributes(op, op.shapes(x, w)[1][2:])
    return emit("ConvTranspose", x, w, *bias, group=group, output_padding=extra, **attributes)
