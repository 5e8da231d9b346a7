"""Softmax and its relatives."""

from __future__ import annotations

from functools import partial

from graphport import ops
from graphport.ir import Value, normalize_axis
from graphport.mappings import Attr, SourceNode
from graphport.mappings.onnx import reads, row
from graphport.ops.softmax import AlongAxis, Hardmax, LogSoftmax, Softmax


def _read_flattened(kind: type[AlongAxis], node: SourceNode, x: Value) -> Value:
    """Before opset 13, all the axes from `axis` on make one row."""
    axis = node["axis"]
    if axis == -1 or normalize_axis(axis, x.rank) == x.rank - 1:
        return kind()(x)
    sizes = ops.dims(x)
    return ops.reshape_like(kind()(ops.reshape(x, [*sizes[:axis], ops.Prod()(ops.vector(sizes[axis:]))])), x)


for _name, _kind in (("Softmax", Softmax), ("LogSoftmax", LogSoftmax), ("Hardmax", Hardmax)):
    row(_name, op=_kind, axis=Attr("axis"), since=13)
    reads(_name, op=_kind, until=12)(partial(_read_flattened, _kind))
