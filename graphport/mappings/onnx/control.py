"""Branches and loops."""

from __future__ import annotations

from graphport import ops
from graphport.ir import BOOL, Results, TensorType, Value
from graphport.mappings import emit_all, result_types, target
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
    types = list(result_types())
    always_steps = go.is_constant and go.constant.item() and limit.is_constant and limit.constant > 0
    # After no step at all, ONNX Runtime gives an item's open sizes as 0.
    items = enumerate(op.body.outputs[1 + op.states :], op.states)
    doubtful = {} if always_steps else {index: item for index, item in items if item.has_rank and item.size is None}
    for index, item in doubtful.items():
        types[index] = TensorType(item.dtype, (None, *[s if isinstance(s, int) else None for s in item.shape]))
    # A state that begins as an optional comes out with the type that a step gives it.
    filled = [i for i in range(op.states) if type(types[i]) is not type(op.body.outputs[1 + i].type)]
    types = [item.element if index in filled else item for index, item in enumerate(types)]
    results = emit_all("Loop", limit, go, *inputs, out=types, captures=len(inputs) - op.states, body=body)
    for index, item in doubtful.items():
        sizes = zip([None, *op.sizes_outside(item, inputs)], ops.dims(results[index]))
        results[index] = ops.reshape(results[index], [found if known is None else known for known, found in sizes])
    return results
