"""Reading If, Loop and Scan. Their graph attributes are functions from Values to a list of Values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64_MAX, OptionalType, Results, SequenceType, Type, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads
from graphport.ops.optional import OptionalGetElement


@reads("If", op=ops.If)
def read_if(node: SourceNode, condition: Value) -> Results:
    return ops.cond(condition, node["then_branch"], node["else_branch"])


def _as_declared(scalar: Value, declared: Type) -> Value:
    """A body may ask for its step number and its condition as vectors."""
    shape = getattr(declared, "shape", None)
    return ops.reshape(scalar, [1]) if shape is not None and len(shape) == 1 else scalar


@reads("Loop", op=ops.While)
def read_loop(node: SourceNode, limit: Value | None = None, go: Value | None = None, *states: Value) -> Results:
    body = node["body"]
    if len(body.input_types) != 2 + len(states) or len(body.output_types) <= len(states):
        raise GraphportError(f"its body does not fit its {len(states)} states")

    def step(number: Value, *carried: Value) -> list[Value]:
        return body(*map(_as_declared, (number, constant(True)), body.input_types), *carried)

    results = list(ops.loop(step, states, INT64_MAX if limit is None else limit, True if go is None else go))
    # A state may begin as an optional; the result then has the type that a step gives.
    for index, declared in enumerate(body.output_types[1 : 1 + len(states)]):
        if isinstance(results[index].type, OptionalType) and isinstance(declared, SequenceType):
            results[index] = OptionalGetElement()(results[index])
    return results


def _scan(body: Any, states: Sequence[Value], inputs: Sequence[Value], backward: Sequence[int]) -> list[Value]:
    """The last states, then the items, of a run along the first axis of `inputs`."""
    if not inputs or len(body.output_types) < len(states):
        raise GraphportError(f"its body does not fit its {len(states)} states and {len(inputs)} scanned inputs")

    def step(number: Value, *carried: Value) -> list[Value]:
        return body(*carried, *[x[-1 - number if flag else number] for x, flag in zip(inputs, backward, strict=True)])

    return list(ops.repeat(ops.dim(inputs[0], 0), step, states))


@reads("Scan", op=ops.While, since=9)
def read_scan(node: SourceNode, *values: Value) -> Results:
    body, count = node["body"], node["num_scan_inputs"]
    states, scanned = values[:-count], values[-count:]

    def per_tensor(key: str, length: int) -> Sequence[int]:
        return node.get(key) or (0,) * length

    axes = per_tensor("scan_input_axes", len(scanned))
    inputs = [ops.move_axis(x, axis, 0) if axis else x for x, axis in zip(scanned, axes, strict=True)]
    results = _scan(body, states, inputs, per_tensor("scan_input_directions", len(scanned)))
    items = results[len(states) :]
    layouts = zip(items, *[per_tensor(f"scan_output_{key}", len(items)) for key in ("directions", "axes")], strict=True)
    for index, (item, is_reversed, axis) in enumerate(layouts, len(states)):
        item = ops.reverse(item, 0) if is_reversed else item
        results[index] = ops.move_axis(item, 0, axis) if axis else item
    return results


@reads("Scan", op=ops.While, until=8)
def read_batched_scan(node: SourceNode, lengths: Value | None, *values: Value) -> Results:
    """The first axis is a batch, whose entries may be shorter than the second axis. Their items are padded."""
    body, count = node["body"], node["num_scan_inputs"]
    backward = node.get("directions") or (0,) * count

    def entry(index: Value) -> list[Value]:
        states, inputs = [x[index] for x in values[:-count]], [x[index] for x in values[-count:]]
        if lengths is None:
            return _scan(body, states, inputs, backward)
        results = _scan(body, states, [x[: lengths[index]] for x in inputs], backward)
        missing = ops.dim(inputs[0], 0) - lengths[index]
        padded = [ops.pad(item, [], [missing, *[0] * (item.rank - 1)]) for item in results[len(states) :]]
        return [*results[: len(states)], *padded]

    return ops.repeat(ops.dim(values[-1], 0), entry)
