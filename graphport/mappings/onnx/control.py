"""Branches and loops."""

from __future__ import annotations

from graphport import ops
from graphport.ir import BOOL, Results, TensorType, Value
from graphport.mappings import emit_all, target
from graphport.mappings.onnx import writes


@writes(ops.Assert)
def write_assert(op: ops.Assert, *inputs: Value) -> Results:
    target().note("Assertions were dropped: ONNX has no op for them.")
    return []


@writes(ops.If, "If")
def write_if(op: ops.If, condition: Value, *captures: Value) -> Results:
    if not op.then.outputs:  # it can hold only assertions
        return write_assert(ops.Assert())
    return emit_all("If", condition, *captures, captures=len(captures), then_branch=op.then, else_branch=op.otherwise)


@writes(ops.While, "Loop")
def write_while(op: ops.While, limit: Value, go: Value, *inputs: Value) -> Results:
    if len(op.body.outputs) == 1:
        return write_assert(ops.Assert())
    body = op.body.copy()
    body.inputs.insert(1, Value(TensorType(BOOL, ()), body))
    return emit_all("Loop", limit, go, *inputs, captures=len(inputs) - op.states, body=body)
