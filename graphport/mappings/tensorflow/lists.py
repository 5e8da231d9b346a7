"""TensorList and TensorArray."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_tensors import VARIANT
from graphport.ir import FLOAT64, INT64, DType, Results, SequenceType, Value, constant, is_static
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops import sequence
from graphport.ops.records import stack_records
from graphport.ops.sequence import SequenceRead, SequenceResize, SequenceSet, SequenceStack, length, list_type

row("TensorListLength", op=sequence.SequenceLength, export=False)
row("TensorListResize", op=SequenceResize, export=False)


def shape_input(sizes: Any) -> Value:
    """A shape attribute, or a type's shape, in the form that list ops take."""
    return constant(-1 if sizes is None else [size if isinstance(size, int) else -1 for size in sizes], INT64)


def _holds_records(node: SourceNode) -> bool:
    """Variants in a list are ragged tensors, whose records do not have the shape that the node declares."""
    dtype = node.get("element_dtype", node.get("dtype"))
    return isinstance(dtype, int) and dtype == VARIANT


def _elements(node: SourceNode, shape: Value) -> tuple[DType, Value]:
    """The dtype and the shape of a list's elements."""
    if _holds_records(node):
        return FLOAT64, constant(-1)
    dtype = node.get("element_dtype", node.get("dtype"))
    if dtype is None or isinstance(dtype, int):
        raise UnsupportedError("the elements of a list must have the dtype of a tensor")
    return dtype, shape


def _stack(node: SourceNode, items: Value, shape: Value) -> Value:
    return stack_records(items) if _holds_records(node) else SequenceStack()(items, shape)


def _tensor(item: Value) -> Value:
    if isinstance(item.type, SequenceType):
        raise UnsupportedError("a list of lists is not supported")
    return item


def elementwise(node: SourceNode, function: Callable[..., Value], *inputs: Value) -> Value:
    """`function` of tensors, or of each element of lists, as in the gradient of a loop."""
    first, dtype = inputs[0], node["T"]
    if not (isinstance(dtype, int) and dtype == VARIANT):
        return function(*inputs)
    if not isinstance(first.type, SequenceType):
        raise UnsupportedError("of variants, it supports only lists")
    element = first.type.element
    if not is_static(element.shape) and any(list_type(items).has_gaps for items in inputs):
        raise UnsupportedError("the shape of the list's elements must be known; fix it with --input-shape")

    def result(index: Value) -> Value:
        return function(*[SequenceRead()(items, index, shape_input(element.shape)) for items in inputs])

    return sequence.build(length(first), result, element.dtype)


def _write(items: Value, index: Value, item: Value, grows: bool) -> Value:
    return (sequence.SequencePut() if grows else SequenceSet())(items, index, _tensor(item))


def _gather(node: SourceNode, items: Value, indices: Value, shape: Value) -> Value:
    return _stack(node, sequence.SequenceTake()(items, indices, _elements(node, shape)[1]), shape)


def _filled(items: Value, shape: Value, leading: Value, index: Value) -> Value:
    item = SequenceRead()(items, index, shape)
    zeros = partial(ops.full, [leading[index], ops.shape_of(item)[1:]], ops.zero(item.dtype))
    return ops.cond(sequence.SequenceIsGap()(items, index), zeros, lambda: item)[0]


def _concat(items: Value, shape: Value, leading: Value | None = None) -> Results:
    """`shape` is an element's, and `leading` has the first size of each gap."""
    dtype = list_type(items).element.dtype
    if leading is not None and leading.size != 0 and sequence.known_sizes(shape):
        items = sequence.build(length(items), partial(_filled, items, shape, leading), dtype)
    items = sequence.without_gaps(items, shape)

    def nothing() -> Value:
        return ops.full(ops.Maximum()(ops.shape_of(SequenceStack()(items, shape))[1:], 0), ops.zero(dtype))[:0]

    (joined,) = ops.cond(length(items) > 0, lambda: sequence.ConcatFromSequence()(items), nothing)
    return joined, sequence.sizes_along(items, 0)


@reads("EmptyTensorList", op=sequence.SequenceEmpty)
def read_empty(node: SourceNode, shape: Value, capacity: Value) -> Value:
    dtype, shape = _elements(node, shape)
    return sequence.SequenceEmpty(dtype=dtype, shape=sequence.known_sizes(shape))()


@reads("TensorListReserve", op=sequence.SequenceReserve)
def read_reserve(node: SourceNode, shape: Value, count: Value) -> Value:
    dtype, shape = _elements(node, shape)
    return sequence.SequenceReserve(dtype=dtype)(count, shape)


@reads("TensorListGetItem", op=SequenceRead)
def read_get_item(node: SourceNode, items: Value, index: Value, shape: Value) -> Value:
    return SequenceRead()(items, index, _elements(node, shape)[1])


@reads("TensorListFromTensor", op=sequence.SequenceUnstack)
def read_from_tensor(node: SourceNode, rows: Value, shape: Value) -> Value:
    return sequence.SequenceUnstack()(rows)


@reads("TensorListElementShape")
def read_element_shape(node: SourceNode, items: Value) -> Value:
    sizes = list_type(items).element.shape
    if sizes is None or not all(isinstance(size, int) for size in sizes):
        raise UnsupportedError("the shape of the list's elements must be known; fix it with --input-shape")
    return shape_input(sizes)


@reads("TensorListSetItem", op=SequenceSet)
def read_set_item(node: SourceNode, items: Value, index: Value, item: Value) -> Value:
    return _write(items, index, item, node["resize_if_index_out_of_bounds"])


@reads("TensorListPushBack", op=sequence.SequenceInsert)
def read_push_back(node: SourceNode, items: Value, item: Value) -> Value:
    return sequence.SequenceInsert()(items, _tensor(item))


@reads("TensorListPopBack", op=sequence.SequenceErase)
def read_pop_back(node: SourceNode, items: Value, shape: Value) -> Results:
    return sequence.SequenceErase()(items), SequenceRead()(items, -1, _elements(node, shape)[1])


@reads("TensorListStack", op=SequenceStack)
def read_stack(node: SourceNode, items: Value, shape: Value) -> Value:
    count, rows = node["num_elements"], _stack(node, items, shape)
    return ops.reshape(rows, [count, *ops.dims(rows)[1:]]) if count >= 0 and rows.has_rank else rows


@reads("TensorListGather", op=sequence.SequenceTake)
def read_gather(node: SourceNode, items: Value, indices: Value, shape: Value) -> Value:
    return _gather(node, items, indices, shape)


@reads("TensorListScatter", "TensorListScatterV2", op=sequence.SequenceScatter)
def read_scatter(node: SourceNode, rows: Value, indices: Value, shape: Value, *count: Value) -> Value:
    items = sequence.SequenceReserve(dtype=rows.dtype)(ops.Maximum()(count[0], 0) if count else 0, shape)
    return sequence.SequenceScatter()(items, indices, rows)


@reads("TensorListScatterIntoExistingList", op=sequence.SequenceScatter)
def read_scatter_into(node: SourceNode, items: Value, rows: Value, indices: Value) -> Value:
    return sequence.SequenceScatter()(items, indices, rows)


@reads("TensorListSplit", op=sequence.SplitToSequence)
def read_split(node: SourceNode, x: Value, shape: Value, sizes: Value) -> Value:
    return sequence.SplitToSequence()(x, sizes)


@reads("TensorListConcat", op=sequence.ConcatFromSequence)
def read_concat(node: SourceNode, items: Value) -> Results:
    return _concat(items, shape_input(node["element_shape"]))


@reads("TensorListConcatV2", op=sequence.ConcatFromSequence)
def read_concat_v2(node: SourceNode, items: Value, shape: Value, leading: Value) -> Results:
    return _concat(items, shape, leading)


# A TensorArray is changed in place, and each op hands on a "flow" that orders it before the next. Here the flow is
# the list itself. The handle of V3 says whether the array grows. Before V3, the first flow is a plain number, so the
# handle is the new list.


def _versions(stem: str) -> tuple[str, ...]:
    return tuple(f"TensorArray{stem}{version}" for version in ("", "V2", "V3"))


def _contents(handle: Value, flow: Value) -> Value:
    if isinstance(flow.type, SequenceType):
        return flow
    if not isinstance(handle.type, SequenceType):
        raise UnsupportedError("its flow does not come from the TensorArray")
    return handle


@reads(*_versions(""), op=sequence.SequenceReserve)
def read_array(node: SourceNode, count: Value) -> Results:
    node.ignore("clear_after_read", "identical_element_shapes", "tensor_array_name")
    items = read_reserve(node, shape_input(node["element_shape"]), count)
    grows = constant(node["dynamic_size"])
    return (grows, items) if node.kind.endswith("V3") else items


@reads(*_versions("Close"))
def read_close(node: SourceNode, handle: Value) -> Results:
    return []


@reads(*_versions("Size"), op=sequence.SequenceLength)
def read_size(node: SourceNode, handle: Value, flow: Value) -> Value:
    return length(_contents(handle, flow))


@reads(*_versions("Read"), op=SequenceRead)
def read_array_item(node: SourceNode, handle: Value, index: Value, flow: Value) -> Value:
    return SequenceRead()(_contents(handle, flow), index, -1)


@reads(*_versions("Write"), op=SequenceSet)
def read_write(node: SourceNode, handle: Value, index: Value, item: Value, flow: Value) -> Value:
    return _write(_contents(handle, flow), index, item, not handle.is_constant or handle.constant.item())


@reads(*_versions("Gather"), op=sequence.SequenceTake)
def read_array_gather(node: SourceNode, handle: Value, indices: Value, flow: Value) -> Value:
    return _gather(node, _contents(handle, flow), indices, shape_input(node["element_shape"]))


@reads("TensorArrayPack", op=SequenceStack)
def read_pack(node: SourceNode, handle: Value, flow: Value) -> Value:
    return _stack(node, _contents(handle, flow), shape_input(node["element_shape"]))


@reads(*_versions("Scatter"), op=sequence.SequenceScatter)
def read_array_scatter(node: SourceNode, handle: Value, indices: Value, rows: Value, flow: Value) -> Value:
    return sequence.SequenceScatter()(_contents(handle, flow), indices, rows)


@reads("TensorArrayUnpack", op=sequence.SequenceScatter)
def read_unpack(node: SourceNode, handle: Value, rows: Value, flow: Value) -> Value:
    return read_array_scatter(node, handle, ops.arange(ops.dim(rows, 0)), rows, flow)


@reads(*_versions("Split"), op=sequence.SplitToSequence)
def read_array_split(node: SourceNode, handle: Value, x: Value, sizes: Value, flow: Value) -> Value:
    return sequence.SplitToSequence()(x, sizes)


@reads(*_versions("Concat"), op=sequence.ConcatFromSequence)
def read_array_concat(node: SourceNode, handle: Value, flow: Value) -> Results:
    rest = node["element_shape_except0"]
    return _concat(_contents(handle, flow), shape_input(None if rest is None else (None, *rest)))
