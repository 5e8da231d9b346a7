"""Folding explicit padding, and the block moves that imitate dilation, into convolution and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import INT64, Node, Value, normalize_axes
from graphport.ops.activations import Relu6
from graphport.ops.blocks import BatchToSpace, SpaceToBatch
from graphport.ops.conv import Conv
from graphport.ops.pool import MaxPool
from graphport.passes.rewrite import Rules, made_by, only_for, scalar_of

fold_windows = Rules()
recover_dilation = Rules()
_AXIS_MOVES = (ops.Transpose, ops.ExpandDims, ops.Squeeze)


@fold_windows.on(Conv, MaxPool)
def padding_into_window(node: Any) -> Value | None:
    op, pad = node.op, made_by(node.inputs[0], ops.Pad)
    if not pad or pad.op.mode != "constant" or op.auto_pad or not all(x.is_constant for x in pad.inputs[1:]):
        return None
    x, before, after, fill = pad.inputs
    if before.constant[:2].any() or after.constant[:2].any():
        return None
    pads = np.concatenate([before.constant[2:], after.constant[2:]]) + op.pads
    if isinstance(op, Conv):
        is_same = scalar_of(fill) == 0
    else:  # a pool's own padding never wins; nor do zeros, if every window holds an element that is not negative
        never_wins = scalar_of(fill) == -np.inf or (scalar_of(fill) == 0 and made_by(x, (ops.Relu, Relu6)))
        is_same = never_wins and not op.ceil_mode and max(op.dilations) == 1 and (pads < op.kernel * 2).all()
    return op.replace(pads=pads.tolist())(x, *node.inputs[1:]) if is_same else None


@fold_windows.on(ops.ExpandDims)
def expand_before_padding(node: Any) -> Value | None:
    """That puts the padding next to the convolution which can absorb it."""
    pad = only_for(node.inputs[0], ops.Pad)
    if not pad or len(node.op.axes) != 1 or not node.output.has_rank or pad.op.mode != "constant":
        return None
    x, before, after, fill = pad.inputs
    axis = node.op.axes[0] % node.output.rank
    return pad.op(node.op(x), *[[side[:axis], 0, side[axis:]] for side in (before, after)], fill)


@recover_dilation.on(BatchToSpace)
def dilated_convolution(node: Any) -> Value | None:
    after, conv = _back_to(node.inputs[0], Conv)
    before, blocks = _back_to(conv.inputs[0], SpaceToBatch) if conv else ([], None)
    if not blocks or blocks.op.block != node.op.block or not blocks.inputs[0].has_rank:
        return None
    op, (x, pads), count = conv.op, blocks.inputs, len(node.op.block)
    if op.auto_pad or any(op.pads) or max(op.strides + op.dilations) > 1:
        return None
    axes = _follow(list(range(x.rank)), before)
    is_spatial = axes[0] == 0 and set(axes[2:]) >= set(range(1, count + 1))
    if not is_spatial or _follow(axes, after)[: count + 1] != list(range(count + 1)):
        return None
    factors = dict(enumerate(node.op.block, 1))
    pads, crops = (ops.cast(pairs, INT64) for pairs in (pads, node.inputs[1]))
    if pads.is_constant and crops.is_constant and (pads.constant >= crops.constant).all():
        pads, crops = pads - crops, crops * 0
    rest = [0] * (x.rank - count - 1)
    y = ops.pad(x, ops.vector([0, pads[:, 0], *rest]), ops.vector([0, pads[:, 1], *rest]))
    for move in before:
        y = move.op(y)
    y = op.replace(dilations=[factors.get(axis, 1) for axis in axes[2:]])(y, *conv.inputs[1:])
    for move in after:
        y = move.op(y)
    return ops.slice_axes(y, crops[:, 0], ops.shape_of(y)[1 : count + 1] - crops[:, 1], range(1, count + 1))


def _back_to(value: Value, kind: Any) -> tuple[list[Node], Any]:
    """The moves of axes that lead to `value`, in order, and the node of this kind before them."""
    moves: list[Node] = []
    while (move := only_for(value, _AXIS_MOVES)) and value.has_rank:
        moves.insert(0, move)
        value = move.inputs[0]
    return moves, only_for(value, kind)


def _follow(axes: list[int], moves: list[Any]) -> list[int]:
    """Which of the original axes is where after the moves; a new one is -1."""
    for move in moves:
        if isinstance(move.op, ops.Transpose):
            axes = [axes[axis] for axis in move.op.perm]
        elif isinstance(move.op, ops.Squeeze):
            axes = [old for axis, old in enumerate(axes) if axis not in normalize_axes(move.op.axes or (), len(axes))]
        else:
            axes = list(axes)
            for axis in normalize_axes(move.op.axes, move.output.rank):
                axes.insert(axis, -1)
    return axes
