"""Writing lists as TensorLists. These are made with an open element shape, and told it when they are read."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT32, INT64, Value, constant
from graphport.mappings import emit, emit_all
from graphport.mappings.tensorflow import writes
from graphport.mappings.tensorflow.lists import shape_input
from graphport.ops import sequence
from graphport.ops.sequence import from_start, length, list_type

_ANY_SHAPE = constant(-1, INT32)


def _told(items: Value, shape: Value) -> Value:
    """`shape`, with what the list's type knows besides."""
    own = shape_input(list_type(items).element.shape)
    if sequence.known_sizes(shape) is None:
        return ops.cast(shape if own.rank == 0 else own, INT32)
    return ops.cast(ops.Maximum()(ops.cast(shape, INT64), own), INT32)


@writes(sequence.SequenceEmpty, "EmptyTensorList")
def write_empty(op: sequence.SequenceEmpty) -> Value:
    return emit("EmptyTensorList", _ANY_SHAPE, -1, element_dtype=op.dtype)


@writes(sequence.SequenceReserve, "TensorListReserve")
def write_reserve(op: sequence.SequenceReserve, count: Value, shape: Value) -> Value:
    return emit("TensorListReserve", shape, count, element_dtype=op.dtype)


@writes(sequence.SequenceUnstack, "TensorListFromTensor")
def write_unstack(op: sequence.SequenceUnstack, rows: Value) -> Value:
    return emit("TensorListFromTensor", rows, _ANY_SHAPE)


@writes(sequence.SequenceLength, "TensorListLength")
def write_length(op: sequence.SequenceLength, items: Value) -> Value:
    return emit("TensorListLength", items)


@writes(sequence.SequenceResize, "TensorListResize")
def write_resize(op: sequence.SequenceResize, items: Value, count: Value) -> Value:
    return emit("TensorListResize", items, count)


@writes(sequence.SequenceAt, "TensorListGetItem")
@writes(sequence.SequenceRead, "TensorListGetItem")
def write_read(op: sequence.SequenceOp, items: Value, position: Value, shape: Value = _ANY_SHAPE) -> Value:
    return emit("TensorListGetItem", items, from_start(position, items), _told(items, shape))


@writes(sequence.SequenceSet, "TensorListSetItem")
def write_set(op: sequence.SequenceSet, items: Value, position: Value, item: Value) -> Value:
    return emit("TensorListSetItem", items, from_start(position, items), item)


def _push(items: Value, item: Value) -> Value:
    return emit("TensorListPushBack", items, item, out=sequence.SequenceInsert().infer(items, item))


def _copied(items: Value, start: Value, onto: Value) -> Value:
    """`onto`, and then the elements of `items` from `start`."""
    return ops.repeat(length(items) - start, lambda i, so_far: _push(so_far, _at(items, start + i)), [onto])[0]


def _head(items: Value, count: Value) -> Value:
    return emit("TensorListResize", items, count, out=list_type(items)._replace(length=None))


def _at(items: Value, position: Value) -> Value:
    return sequence.SequenceAt()(items, position)


@writes(sequence.SequenceInsert, "TensorListPushBack")
def write_insert(op: sequence.SequenceInsert, items: Value, item: Value, position: Value | None = None) -> Value:
    if position is None:
        return _push(items, item)
    position = from_start(position, items)
    return _copied(items, position, _push(_head(items, position), item))


@writes(sequence.SequenceErase, "TensorListResize")
def write_erase(op: sequence.SequenceErase, items: Value, position: Value | None = None) -> Value:
    if position is None:
        return _head(items, length(items) - 1)
    position = from_start(position, items)
    return _copied(items, position + 1, _head(items, position))


@writes(sequence.SequenceStack, "TensorListStack")
def write_stack(op: sequence.SequenceStack, items: Value, shape: Value) -> Value:
    told = _told(items, shape)  # an empty list has no element from which to learn the open sizes
    return emit(
        "TensorListStack", items, ops.Where()(length(items) > 0, told, ops.Maximum()(told, 0)) if told.rank else told
    )


@writes(sequence.ConcatFromSequence, "TensorListStack", "TensorListConcatV2")
def write_concat(op: sequence.ConcatFromSequence, items: Value) -> Value:
    element = list_type(items).element
    if op.new_axis:
        rows = sequence.SequenceStack()(items, -1)
        return ops.move_axis(rows, 0, op.axis) if op.axis else rows
    if op.axis:
        turned = sequence.build(length(items), lambda i: ops.move_axis(_at(items, i), op.axis, 0), element.dtype)
        return ops.move_axis(sequence.ConcatFromSequence()(turned), 0, op.axis)
    return emit_all("TensorListConcatV2", items, _ANY_SHAPE, [])[0]
