"""Lists of tensors.

A negative position counts from the end. A slot that was reserved but never written is a gap, which reads as zeros.
A `shape` input says what is known of the elements: a vector with -1 for open sizes, or a scalar for an open rank.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    BOOL,
    INT64,
    Array,
    Dim,
    DType,
    Gradients,
    Node,
    Op,
    SequenceType,
    TensorType,
    Type,
    Value,
    constant,
    join_types,
    normalize_axis,
)

Items = list[Any]


def list_type(items: Value) -> SequenceType:
    if not isinstance(items.type, SequenceType):
        raise GraphportError(f"expected a sequence, not {items.type}")
    return items.type


def _holding(item: TensorType, count: Dim = None) -> SequenceType:
    return SequenceType(TensorType(item.dtype, item.shape), length=count)


def _count(count: Value) -> Dim:
    return count.content[0] if count.size == 1 else None


def _row_type(rows: Value) -> TensorType:
    return TensorType(rows.dtype, rows.shape[1:] if rows.has_rank else None)


def known_sizes(shape: Value) -> tuple[Any, ...] | None:
    """What a `shape` input says ahead of a run."""
    if not shape.has_rank or shape.rank == 0 or shape.size is None:
        return None
    return tuple(None if isinstance(size, int) and size < 0 else size for size in shape.content)


def _element_type(items: Value, shape: Value) -> TensorType:
    element, told = list_type(items).element, known_sizes(shape)
    if told is None or element.shape is None or len(told) != len(element.shape):
        return element if told is None else TensorType(element.dtype, told)
    sizes = [new if old is None or isinstance(new, int) else old for old, new in zip(element.shape, told)]
    return TensorType(element.dtype, tuple(sizes))


class SequenceOp(Op, abstract=True):
    moved_inputs = None


def _changeable(items: Items) -> Items:
    return items if type(items) is ops.OwnedList else list(items)


class SequenceEmpty(SequenceOp):
    dtype: DType
    shape: tuple[Any, ...] | None = None
    is_differentiable = False

    def infer(self) -> Type:
        return SequenceType(TensorType(self.dtype, self.shape), is_blank=True, length=0)

    def compute(self) -> Items:
        return []


class SequenceReserve(SequenceOp):
    """A list of gaps. Inputs: how many, and the elements' `shape`."""

    dtype: DType

    def infer(self, count: Value, shape: Value) -> Type:
        sizes = known_sizes(shape)
        is_open = sizes is None or None in sizes
        return SequenceType(TensorType(self.dtype, sizes), is_open, is_open, _count(count))

    def expand(self, count: Value, shape: Value) -> Value:
        sizes = known_sizes(shape)
        if sizes is None or None in sizes:
            return SequenceResize()(SequenceEmpty(dtype=self.dtype, shape=sizes)(), count)
        return SequenceUnstack()(ops.full([count, shape], ops.zero(self.dtype)))


class SequenceConstruct(SequenceOp):
    def infer(self, *items: Value) -> Type:
        return reduce(join_types, [_holding(item.tensor_type, len(items)) for item in items])

    def compute(self, *items: Array) -> Items:
        return list(items)

    def expand(self, *items: Value) -> Value:
        return reduce(SequenceInsert(), items, SequenceEmpty(dtype=items[0].dtype)())


class SequenceLength(ops.ListRead, SequenceOp):
    is_differentiable = False

    def infer(self, items: Value) -> Type:
        count = list_type(items).length
        return TensorType(INT64, (), None if count is None else (count,))

    def compute(self, items: Items) -> int:
        return len(items)


length = SequenceLength()


class SequenceAt(ops.ListRead, SequenceOp):
    """The element at a position, which must not be a gap."""

    def infer(self, items: Value, position: Value) -> Type:
        return list_type(items).element

    def compute(self, items: Items, position: Array) -> Any:
        if items[position.item()] is None:
            raise ValueError(f"element {position.item()} of the list was never written")
        return items[position.item()]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        items, position = node.inputs
        return [SequenceSet()(zeros_for(items), position, grad)]


class SequenceIsGap(ops.ListRead, SequenceOp):
    is_differentiable = False

    def simplify(self, items: Value, position: Value) -> Value | None:
        return None if list_type(items).has_gaps else constant(False)

    def infer(self, items: Value, position: Value) -> Type:
        return TensorType(BOOL, ())

    def compute(self, items: Items, position: Array) -> bool:
        return items[position.item()] is None


class SequenceSet(ops.ListChange, SequenceOp):
    def infer(self, items: Value, position: Value, item: Value) -> Type:
        return join_types(items.type, _holding(item.tensor_type, list_type(items).length))

    def compute(self, items: Items, position: Array, item: Array) -> Items:
        changed = _changeable(items)
        changed[position.item()] = item
        return changed

    def expand(self, items: Value, position: Value, item: Value) -> Value:
        position = from_start(position, items)
        return SequenceErase()(SequenceInsert()(items, item, position), position + 1)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        items, position, item = node.inputs
        return [lambda: self(grad, position, _zeros_at(items, position)), None, _gradient_at(grad, position, item)]


class SequencePut(ops.ListChange, SequenceOp):
    """SequenceSet, for a list that grows if it has to."""

    def expand(self, items: Value, position: Value, item: Value) -> Value:
        room = SequenceResize()(items, ops.Maximum()(length(items), ops.cast(position, INT64) + 1))
        return SequenceSet()(room, position, item)


def from_start(position: Value, items: Value) -> Value:
    position = ops.reshape(ops.cast(position, INT64), [])
    return ops.Where()(position < 0, position + length(items), position)


class SequenceInsert(ops.ListChange, SequenceOp):
    """Without a position, it appends."""

    def infer(self, items: Value, item: Value, *position: Value) -> Type:
        return join_types(items.type, _holding(item.tensor_type))

    def compute(self, items: Items, item: Array, *position: Array) -> Items:
        index = position[0].item() if position else len(items)
        if abs(index) > len(items):
            raise IndexError(f"cannot insert at {index} in a list of {len(items)}")
        longer = _changeable(items)
        longer.insert(index, item)
        return longer

    def gradient(self, node: Node, grad: Value) -> Gradients:
        items, item, *given = node.inputs
        position = from_start(given[0], items) if given else length(items)
        return [lambda: SequenceErase()(grad, position), lambda: _gradient_at(grad, position, item)]


class SequenceErase(ops.ListChange, SequenceOp):
    """Without a position, it drops the last element."""

    def infer(self, items: Value, *position: Value) -> Type:
        return list_type(items)._replace(length=None)

    def compute(self, items: Items, *position: Array) -> Items:
        rest = _changeable(items)
        del rest[position[0].item() if position else -1]
        return rest

    def gradient(self, node: Node, grad: Value) -> Gradients:
        items, *given = node.inputs
        position = from_start(given[0] if given else constant(-1), items)
        return [SequenceInsert()(grad, _zeros_at(items, position), position)]


class SequenceResize(ops.ListChange, SequenceOp):
    """Drops elements from the end, or adds gaps there."""

    def infer(self, items: Value, count: Value) -> Type:
        return list_type(items)._replace(has_gaps=True, length=_count(count))

    def compute(self, items: Items, count: Array) -> Items:
        if count.item() < 0:
            raise ValueError(f"a list cannot have {count.item()} elements")
        resized = _changeable(items)
        resized[count.item() :] = [None] * (count.item() - len(items))
        return resized

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self(grad, length(node.inputs[0]))]


class SequenceRead(ops.ListRead, SequenceOp):
    """The element at a position; zeros for a gap. The last input is the elements' `shape`."""

    def simplify(self, items: Value, position: Value, shape: Value) -> Value | None:
        is_plain = not list_type(items).has_gaps and _element_type(items, shape) == list_type(items).element
        return SequenceAt()(items, position) if is_plain else None

    def infer(self, items: Value, position: Value, shape: Value) -> Type:
        return _element_type(items, shape)

    def expand(self, items: Value, position: Value, shape: Value) -> Value:
        is_gap = SequenceIsGap()(items, position)
        return ops.cond(is_gap, lambda: _zero_element(items, shape), lambda: SequenceAt()(items, position))[0]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [SequenceSet()(zeros_for(node.inputs[0]), node.inputs[1], grad)]


def _zero_element(items: Value, shape: Value) -> Value:
    """Sizes that neither `shape` nor the type gives are those of a written element."""
    element, told = _element_type(items, shape), known_sizes(shape)
    sizes = [
        size if isinstance(size, int) else shape[axis] if told is not None else -1
        for axis, size in enumerate(element.shape or ())
    ]
    declared = ops.vector([shape] if element.shape is None else sizes)

    def as_declared() -> Value:
        return ops.full(ops.Maximum()(declared, 0), ops.zero(element.dtype))

    def as_written() -> Value:
        is_gap, none = SequenceIsGap(), constant(-1)
        (last,) = ops.repeat(length(items), lambda i, last: ops.Where()(is_gap(items, i), last, i), [none])
        return ops.cond(last < 0, as_declared, lambda: ops.zeros_like(SequenceAt()(items, last)))[0]

    return ops.cond(ops.AllOf()(declared >= 0), as_declared, as_written)[0]


def build(count: Any, element: Callable[[Value], Value], dtype: DType) -> Value:
    """The list of `element(0)`, `element(1)`, ..."""
    return ops.repeat(count, lambda i, items: SequenceInsert()(items, element(i)), [SequenceEmpty(dtype=dtype)()])[0]


def without_gaps(items: Value, shape: Value) -> Value:
    if not list_type(items).has_gaps:
        return items
    return build(length(items), lambda i: SequenceRead()(items, i, shape), list_type(items).element.dtype)


class SequenceTake(SequenceOp):
    """The list of the elements at a vector of positions. The last input is the elements' `shape`."""

    def infer(self, items: Value, positions: Value, shape: Value) -> Type:
        return SequenceType(_element_type(items, shape), length=positions.shape[0] if positions.has_rank else None)

    def expand(self, items: Value, positions: Value, shape: Value) -> Value:
        dtype = list_type(items).element.dtype
        return build(ops.dim(positions, 0), lambda i: SequenceRead()(items, positions[i], shape), dtype)


class SequenceScatter(SequenceOp):
    """Writes the rows of a tensor at a vector of positions. The list grows if it has to."""

    def infer(self, items: Value, positions: Value, rows: Value) -> Type:
        return join_types(items.type, SequenceType(_row_type(rows), has_gaps=True))

    def expand(self, items: Value, positions: Value, rows: Value) -> Value:
        room = SequenceResize()(items, ops.Max()(ops.vector([length(items), positions + 1])))
        return ops.repeat(ops.dim(rows, 0), lambda i, items: SequenceSet()(items, positions[i], rows[i]), [room])[0]


class SequenceUnstack(SequenceOp):
    """The rows of a tensor."""

    def infer(self, rows: Value) -> Type:
        return SequenceType(_row_type(rows), length=rows.shape[0] if rows.has_rank else None)

    def compute(self, rows: Array) -> Items:
        return [rows[index, ...] for index in range(len(rows))]

    def expand(self, rows: Value) -> Value:
        return build(ops.dim(rows, 0), lambda i: rows[i], rows.dtype)


class SequenceStack(SequenceOp):
    """The elements, of which there may be none, as the rows of a tensor. The last input is their `shape`."""

    def infer(self, items: Value, shape: Value) -> Type:
        element = _element_type(items, shape)
        return TensorType(element.dtype, None if element.shape is None else (list_type(items).length, *element.shape))

    def expand(self, items: Value, shape: Value) -> Value:
        return ops.cond(
            length(items) > 0,
            lambda: ConcatFromSequence(axis=0, new_axis=True)(without_gaps(items, shape)),
            lambda: ops.expand_dims(_zero_element(items, shape), 0)[:0],
        )[0]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [SequenceUnstack()(grad)]


class SplitToSequence(SequenceOp):
    """Cuts `x` into pieces of the given sizes, which add up to its size on `axis`."""

    axis: int = 0

    def infer(self, x: Value, sizes: Value) -> Type:
        distinct = set(sizes.content) if sizes.is_constant else ()
        return SequenceType(ops.with_dim(x, self.axis, next(iter(distinct)) if len(distinct) == 1 else None))

    def compute(self, x: Array, sizes: Array) -> Items:
        return list(ops.Split(axis=self.axis).compute(x, sizes))

    def expand(self, x: Value, sizes: Value) -> Value:
        ends = ops.CumSum()(ops.cast(sizes, INT64))
        starts = ends - ops.cast(sizes, INT64)
        return build(ops.dim(sizes, 0), lambda i: ops.slice_axes(x, [starts[i]], [ends[i]], [self.axis]), x.dtype)


class ConcatFromSequence(SequenceOp):
    """Joins at least one element, and no gaps, on `axis`; with `new_axis`, stacks them there."""

    axis: int = 0
    new_axis: bool = False

    def infer(self, items: Value) -> Type:
        element = list_type(items).element
        if element.shape is None:
            return element
        axis = normalize_axis(self.axis, len(element.shape) + self.new_axis)
        count = list_type(items).length if self.new_axis else None
        return TensorType(element.dtype, (*element.shape[:axis], count, *element.shape[axis + (not self.new_axis) :]))

    def compute(self, items: Items) -> Array:
        return np.stack(items, self.axis) if self.new_axis else np.concatenate(items, self.axis)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (items,) = node.inputs
        if self.new_axis:
            return [build(length(items), lambda i: ops.Gather(axis=self.axis)(grad, i), grad.dtype)]
        return [SplitToSequence(axis=self.axis)(grad, sizes_along(items, self.axis))]


def sizes_along(items: Value, axis: int) -> Value:
    return ops.repeat(length(items), lambda i: ops.Gather()(ops.shape_of(SequenceAt()(items, i)), axis))[0]


# The gradient of a list is a list of the same length, in which a gap stands for zeros.


def zeros_for(value: Value) -> Value:
    """A gradient of zero for a tensor or a list."""
    if not isinstance(value.type, SequenceType):
        return ops.zeros_like(value)
    return SequenceReserve(dtype=value.type.element.dtype)(length(value), -1)


def add_gradients(first: Value, second: Value) -> Value:
    """The sum of two gradients of one tensor or list."""
    if not isinstance(first.type, SequenceType):
        return first + second

    def add_one(i: Value, total: Value) -> list[Value]:
        def added() -> Value:
            term = SequenceAt()(second, i)
            return SequenceSet()(total, i, term + _gradient_at(first, i, term))

        return ops.cond(SequenceIsGap()(second, i), lambda: total, added)

    return ops.repeat(length(first), add_one, [first])[0]


def _zeros_at(items: Value, position: Value) -> Value:
    return ops.zeros_like(SequenceRead()(items, position, -1))


def _gradient_at(grad: Value, position: Value, item: Value) -> Value:
    return SequenceRead()(grad, position, ops.shape_of(item))
