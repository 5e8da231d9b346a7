"""Constants."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, STRING, Value, constant
from graphport.mappings.onnx import reads
from graphport.mappings.table import SourceNode

_DTYPES = {"value_float": FLOAT32, "value_floats": FLOAT32, "value_int": INT64, "value_ints": INT64, "value": None}


@reads("Constant")
def read_constant(node: SourceNode) -> Value:
    for key, dtype in _DTYPES.items():
        if (data := node.get(key)) is not None:
            return constant(data, dtype)
    if (text := node.get("value_string")) is not None:
        return constant(text.encode(errors="surrogateescape"))
    if (texts := node.get("value_strings")) is not None:
        return constant(np.array([text.encode(errors="surrogateescape") for text in texts], STRING))
    if (sparse := node.get("sparse_value")) is not None:
        return sparse
    raise GraphportError("it has no value")


@reads("ConstantOfShape", op=ops.BroadcastTo)
def read_constant_of_shape(node: SourceNode, shape: Value) -> Value:
    return ops.full(shape, constant(node.get("value", np.zeros(1, FLOAT32)).reshape(())))
