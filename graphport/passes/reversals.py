"""Cancelling two reversals of one axis, such as those around a backward recurrent layer."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import Node, Value
from graphport.passes.layout import transposed
from graphport.passes.rewrite import made_by, only_for
from graphport.passes.simplify import polish

_FARTHEST = 4  # nodes between the two


def reversed_axis(value: Value) -> int | None:
    """The axis, if the value is another one with just that axis reversed."""
    cut = made_by(value, ops.Slice)
    if not cut or not value.has_rank or not all(vector.is_constant and vector.size == 1 for vector in cut.inputs[1:]):
        return None
    start, stop, axis, step = (vector.content[0] for vector in cut.inputs[1:])
    return axis % value.rank if start == step == -1 and stop <= np.iinfo(np.int32).min else None


@polish.on(ops.Slice)
def drop_double_reversal(node: Node) -> Value | None:
    axis = reversed_axis(node.output)
    return None if axis is None else _reversed_for_free(node.inputs[0], axis - node.output.rank, _FARTHEST)


def _reversed_for_free(x: Value, axis: int, reach: int) -> Value | None:
    """`axis` counts from the end, as in broadcasting."""
    if not x.has_rank:
        return None
    if x.rank < -axis or x.shape[axis] == 1:
        return x
    if reversed_axis(x) == x.rank + axis:
        return made_by(x, ops.Slice).inputs[0]
    node = only_for(x, (ops.Transpose, ops.Elementwise))
    if not node or not reach or node.op.is_random:
        return None
    is_transpose = isinstance(node.op, ops.Transpose)
    axis = node.op.perm[axis] - x.rank if is_transpose else axis
    operands: list[Any] = [_reversed_for_free(operand, axis, reach - 1) for operand in node.inputs]
    if any(operand is None for operand in operands):
        return None
    return transposed(operands[0], node.op.perm) if is_transpose else node.op(*operands)
