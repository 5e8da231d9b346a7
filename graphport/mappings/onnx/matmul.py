"""Matrix products."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Value
from graphport.mappings import emit
from graphport.mappings.onnx import writes


@writes(ops.MatMul, "MatMul")
def write_matmul(op: ops.MatMul, a: Value, b: Value) -> Value:
    return emit("MatMul", a, b)
