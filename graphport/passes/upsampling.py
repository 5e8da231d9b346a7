"""Convolving an image before it is upsampled, while it has a fraction of the positions."""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

from graphport import ops
from graphport.ir import FLOAT32, Node, Value, is_static
from graphport.ops.conv import Conv, ConvTranspose, mirrored
from graphport.ops.resize import Resize, whole_factor
from graphport.ops.upsampling import Repeat
from graphport.passes.pointwise import is_pointwise
from graphport.passes.rewrite import Rules, only_for

convolve_before_upsampling = Rules()
_FEWEST_SAVED = 144  # products per weight's tap and output channel; below it, moving the data costs more than they do


@convolve_before_upsampling.on(Resize)
def repeat_in_place_of_resizing(node: Any) -> Value | None:
    op, x = node.op, node.inputs[0]
    if op.mode != "nearest" or x.dtype != FLOAT32 or op.coordinates == "region":
        return None
    counts = [
        whole_factor(*sizes) if axis in op.axes else 1 for axis, sizes in enumerate(zip(x.shape, node.output.shape))
    ]
    copying = Resize(axes=op.axes, mode="nearest", coordinates="asymmetric")
    return Repeat(counts=tuple(counts))(x) if all(counts) and op.agrees_with(copying, *node.inputs) else None


@convolve_before_upsampling.on(Conv)
def convolve_the_small_image(node: Any) -> Value | None:
    """A decoder joins the upsampled image to others; each part then meets its own share of the weights."""
    op, (x, weights, *bias) = node.op, node.inputs
    is_plain = op.groups == 1 and not op.auto_pad and max(op.strides + op.dilations) == 1
    if not is_plain or x.dtype != FLOAT32 or not weights.is_constant or not x.has_rank or x.rank != 4:
        return None
    joined = only_for(x, ops.Concat)
    parts = joined.inputs if joined and joined.op.axis % 4 == 1 else [x]
    widths: Any = [part.shape[1] if part.has_rank else None for part in parts]
    if not is_static(widths) or not (small := [part for part in parts if _saves_work(node, part)]):
        return None
    shares = [(part, weights[:, end - width : end]) for part, width, end in zip(parts, widths, accumulate(widths))]
    terms = [partial(_convolved, node, part.node, share) for part, share in shares if part in small]
    if others := [(part, share) for part, share in shares if part not in small]:
        terms.insert(0, partial(op, *[ops.concat(column, 1) for column in zip(*others)]))
    first, *rest = terms
    return ops.add_all(first(*bias), *[term() for term in rest])


def _saves_work(conv: Node, part: Value) -> bool:
    upsampling = only_for(part, (Repeat, Resize))
    if not upsampling or not upsampling.inputs[0].has_rank:
        return False
    factors = list(map(whole_factor, upsampling.inputs[0].shape, part.shape))
    if upsampling.inputs[0].shape[:2] != part.shape[:2] or prod(factors[2:]) < 2:
        return False
    if is_pointwise(conv):  # it commutes with any interpolation whose weights add up to one
        op = upsampling.op
        is_average = isinstance(op, Repeat) or (op.axes == (2, 3) and op.coordinates != "region")
        return is_average and conv.output.static_dim(1) <= 2 * part.static_dim(1)
    return isinstance(upsampling.op, Repeat) and part.static_dim(1) * (prod(factors[2:]) - 1) >= _FEWEST_SAVED


def _convolved(conv: Any, upsampling: Any, weights: Value, *bias: Value) -> Value:
    """Repeating is putting zeros between the elements and summing windows of them, and convolutions commute."""
    x, *sizes = upsampling.inputs
    if is_pointwise(conv):
        return upsampling.op(conv.op(x, weights, *bias), *sizes)
    factors, channels = upsampling.op.counts[2:], weights.static_dim(0)
    pads = [pad + factor - size for pad, factor, size in zip(conv.op.pads, factors * 2, weights.shape[2:] * 2)]
    spread = ConvTranspose(strides=factors, pads=tuple(max(-pad, 0) for pad in pads))(x, mirrored(weights, 1))
    window_sums = Conv(groups=channels, pads=tuple(max(pad, 0) for pad in pads))
    return window_sums(spread, ops.full([channels, 1, *factors], 1, x.dtype), *bias)
