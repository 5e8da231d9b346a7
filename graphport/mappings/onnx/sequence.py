"""Sequences and optional values."""

from __future__ import annotations

import numpy as np
import onnx

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.onnx_tensors import element_type, encode_type
from graphport.ir import FLOAT32, INT64, DType, OptionalType, TensorType, Value, constant, dtype_name
from graphport.mappings import Attr, SourceNode, emit, result_types
from graphport.mappings.onnx import reads, row, writes
from graphport.ops import optional, sequence

# ONNX has no unwritten slot, so an empty tensor of a rank that no model uses stands for one.
_GAP_RANK = 17
_SPLITTABLE = ("bool", "float16", "float32", "float64", "int32", "int64", "object")

row("SequenceAt", op=sequence.SequenceAt)
row("SequenceErase", op=sequence.SequenceErase)
row("SequenceLength", op=sequence.SequenceLength)
row("SequenceConstruct", op=sequence.SequenceConstruct, export=False)
row("SequenceInsert", op=sequence.SequenceInsert)
row("ConcatFromSequence", op=sequence.ConcatFromSequence, axis=Attr("axis"), new_axis=Attr("new_axis"))
row("OptionalGetElement", op=optional.OptionalGetElement, since=15, export=False)
writes(optional.OptionalHasElement, "OptionalHasElement", since=15)(lambda op, x: emit("OptionalHasElement", x))


def _storable(dtype: DType) -> DType:
    if dtype.kind not in "biufO" or dtype.isbuiltin != 1:
        raise UnsupportedError(f"an ONNX sequence cannot hold {dtype_name(dtype)}")
    return dtype


@reads("SequenceEmpty", op=sequence.SequenceEmpty)
def read_empty(node: SourceNode) -> Value:
    number = node.get("dtype")
    return sequence.SequenceEmpty(dtype=onnx.helper.tensor_dtype_to_np_dtype(number) if number else FLOAT32)()


@writes(sequence.SequenceEmpty, "SequenceEmpty")
def write_empty(op: sequence.SequenceEmpty) -> Value:
    return emit("SequenceEmpty", dtype=element_type(_storable(op.dtype)))


@writes(sequence.SequenceConstruct, "SequenceConstruct")
def write_construct(op: sequence.SequenceConstruct, *items: Value) -> Value:
    _storable(items[0].dtype)
    return emit("SequenceConstruct", *items)


@reads("SplitToSequence", op=sequence.SplitToSequence)
def read_split(node: SourceNode, x: Value, sizes: Value | None = None) -> Value:
    axis = node["axis"]
    if not node["keepdims"] and sizes is None:
        return sequence.SequenceUnstack()(ops.move_axis(x, axis, 0) if axis else x)
    sizes, total = constant(1) if sizes is None else ops.cast(sizes, INT64), ops.dim(x, axis)
    if sizes.rank == 0:
        sizes = ops.Minimum()(total - ops.Range()(0, total, sizes), sizes)
    return sequence.SplitToSequence(axis=axis)(x, sizes)


@writes(sequence.SplitToSequence, "SplitToSequence")
def write_split(op: sequence.SplitToSequence, x: Value, sizes: Value) -> Value | None:
    return emit("SplitToSequence", x, sizes, axis=op.axis) if x.dtype.name in _SPLITTABLE else None


@writes(sequence.SequenceUnstack, "SplitToSequence")
def write_unstack(op: sequence.SequenceUnstack, rows: Value) -> Value | None:
    return emit("SplitToSequence", rows, keepdims=0) if rows.dtype.name in _SPLITTABLE else None


@writes(sequence.SequenceResize, "Loop")
def write_resize(op: sequence.SequenceResize, items: Value, count: Value) -> Value:
    element = sequence.list_type(items).element
    gap = constant(np.empty((0,) * _GAP_RANK, element.dtype))
    surplus = sequence.length(items) - ops.cast(count, INT64)
    (short,) = ops.repeat(surplus, lambda _, rest: sequence.SequenceErase()(rest), [items])
    out = result_types()[0]._replace(length=None)
    return ops.repeat(-surplus, lambda _, rest: emit("SequenceInsert", rest, gap, out=out), [short])[0]


@writes(sequence.SequenceIsGap, "SequenceAt")
def write_is_gap(op: sequence.SequenceIsGap, items: Value, position: Value) -> Value:
    item = emit("SequenceAt", items, position, out=TensorType(sequence.list_type(items).element.dtype, None))
    return ops.Equal()(ops.rank_of(item), _GAP_RANK)


@reads("Optional", op=optional.OptionalOf)
def read_optional(node: SourceNode, value: Value | None = None) -> Value:
    element = node["type"] if value is None else node.get("type")
    return optional.OptionalOf(element=element)() if value is None else optional.OptionalOf()(value)


@writes(optional.OptionalOf, "Optional", since=15)
def write_optional(op: optional.OptionalOf, *value: Value) -> Value:
    if value:
        return emit("Optional", *value)
    proto = onnx.TypeProto()
    encode_type(op.element, proto, {})
    return emit("Optional", type=proto)


@reads("OptionalHasElement", op=optional.OptionalHasElement)
def read_has_element(node: SourceNode, value: Value | None = None) -> Value:
    return constant(False) if value is None else optional.OptionalHasElement()(value)


@writes(optional.OptionalGetElement, "OptionalGetElement", since=15)
def write_optional_get_element(op: optional.OptionalGetElement, x: Value) -> Value:
    return emit("OptionalGetElement", x) if isinstance(x.type, OptionalType) else x
