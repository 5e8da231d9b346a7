"""Folding explicit padding into convolution and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import Value
from graphport.ops.activations import Relu6
from graphport.ops.conv import Conv
from graphport.ops.pool import MaxPool
from graphport.passes.rewrite import Rules, made_by, scalar_of

fold_windows = Rules()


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
