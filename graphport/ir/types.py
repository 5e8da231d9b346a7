"""What is known of a value before a run."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from graphport.errors import GraphportError
from graphport.ir.dims import Dim, Shape

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(bool)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
STRING: DType = np.dtype(object)  # the elements are bytes
INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)


def _extra_dtypes(*prefixes: str) -> frozenset[DType]:
    return frozenset(np.dtype(getattr(ml_dtypes, name)) for name in dir(ml_dtypes) if name.startswith(prefixes))


NARROW_FLOATS = _extra_dtypes("float", "bfloat") | {FLOAT16}
NARROW_INTEGERS = _extra_dtypes("int", "uint")


class TensorType(NamedTuple):
    """`shape` is None when the rank is open. `content` lists a small integer tensor's elements, as dimensions."""

    dtype: DType
    shape: Shape | None
    content: Shape | None = None

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype)}{'[...]' if self.shape is None else list(self.shape)}"


class SequenceType(NamedTuple):
    """A list of tensors; at run time, a Python list."""

    element: TensorType
    has_gaps: bool = False  # a slot may be unwritten, and is then None
    is_blank: bool = False  # it holds no tensor yet, so `element` gives way to whatever is written
    length: Dim = None

    def __str__(self) -> str:
        return f"sequence of {self.element}"


class OptionalType(NamedTuple):
    """A value that may be missing; at run time, the value or None."""

    element: TensorType | SequenceType

    def __str__(self) -> str:
        return f"optional {self.element}"


Type: TypeAlias = TensorType | SequenceType | OptionalType


def innermost(type: Type) -> TensorType:
    """The type of the tensors in a sequence or an optional; a tensor's own."""
    return type if isinstance(type, TensorType) else innermost(type.element)


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype in NARROW_FLOATS


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu" or dtype in NARROW_INTEGERS


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def checked_size(size: int) -> int:
    """A dimension that is about to be written."""
    if size > INT64_MAX:
        raise GraphportError(f"A tensor of the model would have an axis of size {size}, which no framework can hold.")
    return size


def dtype_name(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name


def lowest(dtype: DType) -> Any:
    """The value that nothing of this dtype is below."""
    return -np.inf if is_float(dtype) else False if dtype == BOOL else ml_dtypes.iinfo(dtype).min


def highest(dtype: DType) -> Any:
    return np.inf if is_float(dtype) else True if dtype == BOOL else ml_dtypes.iinfo(dtype).max


def join_types(first: Any, second: Any) -> Any:
    """The most exact type that covers both: for the branches of an If, or the steps of a loop."""
    if isinstance(first, OptionalType) or isinstance(second, OptionalType):
        return OptionalType(join_types(*(t.element if isinstance(t, OptionalType) else t for t in (first, second))))
    if isinstance(first, SequenceType) and isinstance(second, SequenceType):
        element = join_types(first.element, second.element)
        if first.is_blank != second.is_blank:
            element = second.element if first.is_blank else first.element
        length = first.length if first.length == second.length else None
        return SequenceType(element, first.has_gaps or second.has_gaps, first.is_blank and second.is_blank, length)
    if not (isinstance(first, TensorType) and isinstance(second, TensorType) and first.dtype == second.dtype):
        raise GraphportError(f"one value cannot be both {first} and {second}")
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return TensorType(first.dtype, None)
    return TensorType(first.dtype, tuple(a if a == b else None for a, b in zip(first.shape, second.shape)))
