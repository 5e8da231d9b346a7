"""Base classes that hold the rules which whole families of ops share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import BOOL, DType, Node, Op, TensorType, Value, broadcast_shapes, constant, dtype_name, is_integer

MOST_UNROLLED = 1 << 14


def unrolled(count: int) -> range:
    """For a loop that builds nodes, as many times as a property or a size says."""
    if count > MOST_UNROLLED:
        raise UnsupportedError(f"it would have to be written out in {count:,} parts; the limit is {MOST_UNROLLED:,}")
    return range(count)


def common_dtype(*inputs: Value) -> DType:
    dtype = inputs[0].dtype
    for value in inputs[1:]:
        if value.dtype != dtype:
            raise GraphportError(f"inputs must have one dtype, not {dtype_name(dtype)} and {dtype_name(value.dtype)}")
    return dtype


def require_integer(value: Value, role: str) -> None:
    if not is_integer(value.dtype):
        raise GraphportError(f"{role} must be an integer, not {dtype_name(value.dtype)}")


class Elementwise(Op, abstract=True):
    """Inputs of one dtype, broadcast against each other. A plain number takes that dtype.

    `gradient` may return the broadcast shape: it is summed back to each input's.
    """

    broadcasts = True

    def coerce(self, item: Any, inputs: Sequence[Any]) -> Value:
        return constant(item, next((value.dtype for value in reversed(inputs) if isinstance(value, Value)), None))

    def result_dtype(self, *inputs: Any, **_: Any) -> DType:
        return common_dtype(*inputs)

    def infer(self, *inputs: Value) -> TensorType:
        shapes: list[Any] = [value.tensor_type.shape for value in inputs]
        return TensorType(self.result_dtype(*inputs), None if None in shapes else broadcast_shapes(*shapes))

    def layout_inputs(self, node: Node) -> int:
        return len(node.inputs)


class Ufunc(Elementwise, abstract=True):
    """An elementwise op that is one NumPy ufunc, which the engine may therefore run in place."""

    ufunc: ClassVar[np.ufunc]

    def compute(self, *arrays: Any) -> Any:
        return self.ufunc(*arrays)


class Predicate(Ufunc, abstract=True):
    is_differentiable = False

    def result_dtype(self, *inputs: Value) -> DType:
        common_dtype(*inputs)
        return BOOL


class Rearrangement(Op, abstract=True):
    """Copies elements of its first input, of any dtype; further inputs are integers that say where."""

    moved_inputs: ClassVar[int | None] = 1
