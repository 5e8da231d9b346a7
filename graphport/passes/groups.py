"""Recovering a group norm that was written as an instance norm between two reshapes."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Node, Value
from graphport.ops.norm import GroupNorm
from graphport.passes.rewrite import Rules, made_by, only_for

recover_group_norms = Rules()


@recover_group_norms.on(ops.Reshape)
def normalize_without_reshaping(node: Node) -> Value | None:
    """The reshapes hold only with the channels first, whereas a group norm can be written in any layout."""
    if not (norm := only_for(node.inputs[0], GroupNorm)) or not (before := made_by(norm.inputs[0], ops.Reshape)):
        return None
    x, (rows, *parameters), groups = before.inputs[0], norm.inputs, norm.op.groups
    if not (x.has_rank and rows.has_rank and x.rank > 2 and x.shape == node.output.tensor_type.shape):
        return None
    channels = x.shape[1]
    if rows.shape[:2] != (x.shape[0], groups) or not isinstance(channels, int) or channels % groups:
        return None
    group_of_channel = [channel * groups // channels for channel in range(channels)]
    return norm.op(x, *[ops.Gather()(vector, group_of_channel) for vector in parameters])
