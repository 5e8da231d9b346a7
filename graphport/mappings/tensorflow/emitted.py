"""What writers need to know about TensorFlow's own nodes."""

from __future__ import annotations

from graphport.ir import Node, Value
from graphport.ops.opaque import Opaque

MOST_BROADCAST_AXES = 5


def emitted_as(value: Value, *kinds: str) -> Node | None:
    """The node that computes `value`, if it is already a TensorFlow node of one of these kinds."""
    return value.node if isinstance(value.op, Opaque) and value.op.kind in kinds else None
