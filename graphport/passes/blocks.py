"""Reading a large constant block by block, so that a derived weight is never in memory as a whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import Array, Value
from graphport.ir.op import evaluate
from graphport.ops.families import Elementwise

BLOCK = 1 << 22  # elements
_CACHED, _STRIP = 1 << 18, 16  # elements
_KEEP_ORDER = (ops.Identity, ops.Reshape, ops.Squeeze, ops.ExpandDims)

Box = tuple[slice, ...]  # one for each axis


def blocks_of(value: Value) -> Iterator[Array]:
    """Flat, contiguous arrays that together hold the constant's elements in order."""
    while value.data is None and value.origin and isinstance(value.origin.op, _KEEP_ORDER):
        value = value.origin.inputs[0]
    read = _reader(value)
    for box in _boxes(value.shape):
        yield _contiguous(read(box)).reshape(-1)


def _contiguous(array: Array) -> Array:
    """NumPy copies a large transposed array up to four times faster in strips that stay in the cache."""
    if array.flags.c_contiguous or array.size < _CACHED:
        return np.ascontiguousarray(array)
    axis = 1 + int(np.argmax(array.shape[1:])) if array.ndim > 1 else 0
    result = np.empty(array.shape, array.dtype)
    step = max(_STRIP, array.shape[axis] // 256)
    for start in range(0, array.shape[axis], step):
        strip = (*[slice(None)] * axis, slice(start, start + step))
        result[strip] = array[strip]
    return result


def _boxes(shape: Any) -> Iterator[Box]:
    whole = (slice(None),) * len(shape)
    if prod(shape) <= BLOCK:
        yield whole
        return
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= BLOCK)
    step = BLOCK // prod(shape[axis + 1 :])
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*[slice(index, index + 1) for index in outer], slice(start, start + step), *whole[axis + 1 :])


def _reader(value: Value) -> Callable[[Box], Array]:
    """Transposes and elementwise ops are computed for the box alone; any other op once, as a whole."""
    node: Any = value.origin
    if value.data is None and (value.size or 0) > BLOCK:
        if isinstance(node.op, ops.Identity):
            return _reader(node.inputs[0])
        if isinstance(node.op, ops.Transpose):
            read, perm = _reader(node.inputs[0]), node.op.perm
            return lambda box: read(tuple(box[perm.index(axis)] for axis in range(len(box)))).transpose(perm)
        if isinstance(node.op, Elementwise):
            return _elementwise_reader(value, node)
    data: Any = value.constant
    return lambda box: data[(*box, ...)]


def _elementwise_reader(value: Value, node: Any) -> Callable[[Box], Array]:
    operands = [(_reader(operand), operand.shape) for operand in node.inputs]

    def read(box: Box) -> Array:
        arrays = [
            read_operand(tuple(slice(None) if size == 1 else part for size, part in zip(shape, box[-len(shape) :])))
            for read_operand, shape in operands
        ]
        with np.errstate(all="ignore"):
            return evaluate(node.op, arrays, [value.type])[0]

    return read
