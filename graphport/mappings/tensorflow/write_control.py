"""Writing branches, loops and assertions as functional control flow."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.ir import (
    INT32,
    INT64,
    INT64_MAX,
    Results,
    SequenceType,
    TensorType,
    Type,
    Value,
    constant,
    inline,
    join_types,
    trace,
)
from graphport.mappings import emit, emit_all
from graphport.mappings.lowering import result_types
from graphport.mappings.tensorflow import writes


@writes(ops.Assert, "Assert")
def write_assert(op: ops.Assert, condition: Value, *details: Value) -> Results:
    return emit_all("Assert", ops.AllOf()(condition), constant(op.message), *details)


@writes(ops.If, "If")
def write_if(op: ops.If, condition: Value, *captures: Value) -> Results:
    return emit_all("If", condition, *captures, then_branch=op.then, else_branch=op.otherwise)


@writes(ops.While, "While")
def write_while(op: ops.While, limit: Value, go: Value, *inputs: Value) -> Results:
    """TensorFlow can differentiate a loop only if its first two states are the step and a bound on the steps."""
    count, types = op.states, result_types()
    is_counted = op.is_counted(go)
    items = op.body.outputs[1 + count :]
    list_types = [SequenceType(join_types(item.type, item.type)) for item in items]
    lists = [_new_list(type, ops.Maximum()(limit, 0) if is_counted else None) for type in list_types]
    starts = [constant(0, INT32), constant(-1, INT32), go, *inputs[:count], *lists]
    shared = [limit, *inputs[count:]]
    formal_types = [value.type for value in op.body.inputs[1:]]
    carried_types: list[Type] = [*[value.type for value in starts[:3]], *formal_types[:count], *list_types]

    def holds(step: Value, bound: Value, go: Value, *rest: Value) -> Value:
        if limit.content == (INT64_MAX,):
            return go
        is_within = ops.cast(step, INT64) < rest[-len(shared)]
        return is_within if is_counted else go & is_within

    def advance(step: Value, bound: Value, go: Value, *rest: Value) -> list[Value]:
        reads = rest[len(rest) - len(shared) + 1 :]
        go, *results = inline(op.body, [ops.cast(step, INT64), *rest[:count], *reads])
        grown = [
            emit("TensorListSetItem", collected, step, item, out=type)
            if is_counted
            else emit("TensorListPushBack", collected, item, out=type)
            for collected, item, type in zip(rest[count:], results[count:], list_types)
        ]
        return [step + 1, bound, go, *results[:count], *grown]

    cond, body = (
        trace(part, [*carried_types, TensorType(INT64, ()), *formal_types[count:]]) for part in (holds, advance)
    )
    out = [*carried_types[:3], *types[:count], *list_types]
    steps, _, _, *results = emit_all("While", *starts, *shared, out=out, captures=len(shared), cond=cond, body=body)
    shapes = [_item_shape(item, steps, op.body.inputs[1:], inputs) for item in items]
    stacks = zip(results[count:], shapes, types[count:])
    return [*results[:count], *[emit("TensorListStack", found, shape, out=type) for found, shape, type in stacks]]


def _known_shape(type: TensorType) -> Value:
    return constant(-1 if type.shape is None else [size if isinstance(size, int) else -1 for size in type.shape], INT32)


def _new_list(type: SequenceType, length: Value | None) -> Value:
    kind, size = ("EmptyTensorList", constant(-1)) if length is None else ("TensorListReserve", length)
    return emit(kind, _known_shape(type.element), size, out=type, element_dtype=type.element.dtype)


def _item_shape(item: Value, steps: Value, formals: Sequence[Value], actuals: Sequence[Value]) -> Value:
    """After no step at all, there is no item from which TensorFlow could learn the open sizes."""
    known = _known_shape(item.tensor_type)
    if item.size is not None:
        return known
    if not item.has_rank:
        return ops.cond(steps > 0, lambda: known, lambda: constant([], INT32))[0]
    sources = {
        size: (actual, axis)
        for formal, actual in zip(formals, actuals)
        if isinstance(formal.type, TensorType)
        for axis, size in enumerate(formal.type.shape or ())
    }
    sizes = [
        size if isinstance(size, int) else ops.dim(*sources[size]) if size in sources else 0 for size in item.shape
    ]
    return ops.Where()(steps > 0, known, ops.cast(ops.vector(sizes), INT32))
