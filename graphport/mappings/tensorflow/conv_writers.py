"""Writing convolutions.

Without oneDNN, the CPU kernels cannot run or cannot differentiate dilations and groups, so neither is left to them.
"""

from __future__ import annotations

from math import gcd

from graphport import ops
from graphport.ir import INT32, Value
from graphport.mappings.tensorflow import writes
from graphport.mappings.tensorflow.window import emit_windowed, named_padding
from graphport.ops.blocks import BatchToSpace, SpaceToBatch, spaced
from graphport.ops.conv import Conv, ConvTranspose, add_bias, mirrored
from graphport.ops.window import crop, pad_for, sizes_of

_MOST_SPLIT_GROUPS = 64  # beyond this, the expansion is smaller than a convolution for each group
_MANY_STEPS = 1024


def _filter(w: Value) -> Value:
    """As [*kernel, axis 1, axis 0], with two spatial axes or more."""
    w = ops.transpose(w, (*range(2, w.rank), 1, 0))
    return ops.expand_dims(w, 0) if w.rank == 3 else w


@writes(Conv, "Conv2D", "Conv3D", "DepthwiseConv2dNative")
def write_conv(op: Conv, x: Value, w: Value, *bias: Value) -> Value | None:
    rank, sweeps = len(op.strides), op.sweeps_of(x, w)
    is_depthwise = op.groups > 1 and w.shape[1] == 1 and rank <= 2
    if rank > 3 or w.size == 0 or 0 in x.shape[1:] or (op.groups > _MOST_SPLIT_GROUPS and not is_depthwise):
        return None
    padding, is_dilated = named_padding(op, sweeps), max(op.dilations) > 1
    # TensorFlow Lite takes any padding of interleaved images for that of "SAME" with a stride of 1.
    if padding is None or (padding == "SAME" and is_dilated and max(op.strides) > 1):
        return op.padded_as([])(pad_for(x, sweeps), w, *bias)
    if is_dilated:
        return _dilated(op, x, w, *bias)
    if is_depthwise and len(set(op.strides)) > 1:
        common = gcd(*op.strides)
        dense = op.padded_as([]).replace(strides=[common] * rank)(pad_for(x, sweeps), w, *bias)
        return _subsampled(dense, [stride // common for stride in op.strides])
    if is_depthwise:
        taps = _filter(w)
        taps = ops.reshape(taps, [*sizes_of(taps)[:2], op.groups, ops.dim(w, 0) // op.groups])
        return emit_windowed("DepthwiseConv2dNative", op, lambda x: [x, taps], x, *bias, padding=padding)
    if op.groups > 1:
        parts = [ops.split(value, op.groups, axis) for value, axis in zip((x, w, *bias), (1, 0, 0))]
        return ops.concat([op.replace(groups=1)(*inputs) for inputs in zip(*parts)], 1)
    return emit_windowed("Conv3D" if rank == 3 else "Conv2D", op, lambda x: [x, _filter(w)], x, *bias, padding=padding)


def _subsampled(x: Value, strides: list[int]) -> Value:
    return x[(slice(None), slice(None), *[slice(None, None, stride) for stride in strides])]


def _dilated(op: Conv, x: Value, w: Value, *bias: Value) -> Value:
    """A plain convolution on each interleaved image, which is also how TensorFlow itself writes it."""
    sweeps = op.sweeps_of(x, w)
    block = tuple(1 if s.kernel == 1 else s.dilation for s in sweeps)
    if max(block) == 1:
        return op.replace(dilations=block)(x, w, *bias)
    extra = [-(s.size + s.before + s.after) % factor for s, factor in zip(sweeps, block)]
    pads = ops.reshape(ops.vector([n for s, more in zip(sweeps, extra) for n in (s.before, s.after + more)]), [-1, 2])
    crops = ops.reshape(ops.vector([n for more in extra for n in (0, more)]), [-1, 2])
    images = ops.channels_first(SpaceToBatch(block=block)(ops.channels_last(x), pads))
    y = BatchToSpace(block=block)(ops.channels_last(Conv(groups=op.groups)(images, w)), crops)
    return add_bias(_subsampled(ops.channels_first(y), list(op.strides)), *bias)


@writes(ConvTranspose, "Conv2DBackpropInput", "Conv3DBackpropInputV2")
def write_conv_transpose(op: ConvTranspose, x: Value, w: Value, *bias: Value) -> Value | None:
    rank, (batch, _, *counts) = len(op.strides), sizes_of(x)
    sweeps = op.output_sweeps(counts, sizes_of(w)[2:])
    if rank > 3 or w.size == 0 or x.size == 0:
        return None
    if op.groups > 1 or max(op.dilations) > 1 or any(extra >= s for extra, s in zip(op.output_padding, op.strides)):
        starts = [s.before - s.extent + 1 for s in sweeps]
        x = crop(spaced(x, op.strides), starts, [s.size + s.extent - 1 for s in sweeps])
        return Conv(dilations=op.dilations, groups=op.groups)(x, mirrored(w, op.groups), *bias)
    # The padding is alike for every number of steps, so any will do for one that is open.
    typical = op.output_sweeps([n if isinstance(n, int) else _MANY_STEPS for n in counts], [s.kernel for s in sweeps])
    padding = "VALID" if not any(op.pads) else named_padding(op, typical)
    if padding is None:
        whole = op.replace(pads=(), output_padding=[max(-s.after, 0) for s in sweeps])(x, w, *bias)
        return crop(whole, op.pads[:rank], [s.size for s in sweeps])
    shape = ops.cast(ops.vector([batch, *[1] * (rank == 1), *[s.size for s in sweeps], ops.dim(w, 1)]), INT32)
    kind = "Conv3DBackpropInputV2" if rank == 3 else "Conv2DBackpropInput"
    return emit_windowed(kind, op, lambda x: [shape, _filter(w), x], x, *bias, padding=padding)
