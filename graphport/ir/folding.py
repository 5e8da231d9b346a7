"""What the builder works out ahead of a run: constants, and the elements of small integer tensors."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphport.errors import GraphportError, UnsupportedError
from graphport.ir.dims import is_static
from graphport.ir.op import Op
from graphport.ir.types import Array, TensorType, Type, is_float
from graphport.ir.value import Node, Value

FREE_GROWTH = 1 << 14  # elements that a fold may add to the model
EAGER_SIZE = 1 << 12  # larger results are computed only when read, so one weight at a time is in memory
MOST_LAZY_OPS = 16  # reading a lazy constant repeats its whole recipe
MOST_CONTENT = 32
MOST_GROWTH = 64  # a chain of folds gives at most this many times its largest source, or FREE_GROWTH
MOST_REPEATS = 1 << 24  # of one value, where each must be spelled out


def stored_size(value: Value) -> int:
    """The elements that a constant takes up: one, if it repeats a single value."""
    if value.data is None:
        return value.size or 0
    return value.data.size if any(value.data.strides) else 1


def is_huge_repeat(value: Value) -> bool:
    return (value.size or 0) > stored_size(value) + MOST_REPEATS


def refuse_huge_repeat(value: Value) -> None:
    """For whatever is about to spell out each element of a constant."""
    if is_huge_repeat(value):
        raise UnsupportedError(
            f"the constant {value.name or value.type} repeats one value more than {MOST_REPEATS:,} times, "
            "and would have to be spelled out"
        )


def fold(op: Op, inputs: Sequence[Value], types: Sequence[Any]) -> list[Value] | None:
    """The outputs as constants, or None if the node is better left for run time."""
    if not types or not all(type(t) is TensorType for t in types):
        return None
    stored = sum([stored_size(value) for value in inputs])
    size = sum([prod(t.shape) for t in types]) if all(is_static(t.shape) for t in types) else None
    seed = max([value.seed or stored_size(value) for value in inputs], default=0)
    most = min(stored + FREE_GROWTH, MOST_GROWTH * max(seed, FREE_GROWTH))
    if size is None:
        if sum(value.size or 0 for value in inputs) > stored + FREE_GROWTH:
            return None
    elif size > most or (op.moved_inputs == 0 and _hides_size(inputs, stored)):
        return None

    node = Node(op, inputs, types, None)
    cost = 1 + sum([value.origin.cost for value in inputs if value.data is None and value.origin])
    if size is not None and size > EAGER_SIZE and cost <= MOST_LAZY_OPS:
        node.cost = cost
    else:
        try:
            arrays = node.evaluate()
        except GraphportError:
            return None  # it may sit in a branch that is never taken; a run that reaches it reports the error
        if sum([array.size for array in arrays]) > most:
            return None
        for output, array in zip(node.outputs, arrays):
            output.data, output.type = array, TensorType(array.dtype, array.shape)
    is_derived = any(is_float(v.dtype) and (v.name or v.origin) for v in inputs)
    for output in node.outputs:
        output.seed = max(seed, 1)
        output.node, output.origin = None, node if node.cost or is_derived else None
    return list(node.outputs)


def _hides_size(inputs: Sequence[Value], stored: int) -> bool:
    """Whether an input repeats one value so often that computing on it would take long."""
    return sum([value.size or 0 for value in inputs]) > stored + 64 * FREE_GROWTH


def with_content(op: Op, inputs: Sequence[Value], result: TensorType) -> Type:
    """`result`, with its elements if it is small and they can be told."""
    shape: Any = result.shape
    if result.content or not is_static(shape) or not 0 < prod(shape) <= MOST_CONTENT:
        return result
    if not all(type(v.type) is TensorType and v.dtype.kind == "i" and _is_small(v) for v in inputs):
        return result
    if op.moved_inputs == 0:
        elements = op.infer_content(*map(_elements, inputs))
    else:
        moved = len(inputs) if op.moved_inputs is None else op.moved_inputs
        if not all(value.is_constant for value in inputs[moved:]):
            return result
        try:
            elements = op.compute(*map(_elements, inputs[:moved]), *[value.constant for value in inputs[moved:]])
        except (IndexError, ValueError):
            return result
        elements = elements[0] if type(elements) is tuple else elements
    content = tuple(np.asarray(elements, object).ravel().tolist())
    return result._replace(content=content) if any(element is not None for element in content) else result


def _is_small(value: Value) -> bool:
    return value.size is not None and value.size <= MOST_CONTENT


def _elements(value: Value) -> Array:
    shape: Any = value.shape
    return np.array(value.content, object).reshape(shape)
