"""Which dtypes a TensorFlow op takes: what its definition allows, and what its CPU kernels have."""

from __future__ import annotations

import json
from functools import cache
from itertools import product
from pathlib import Path

import ml_dtypes
import numpy as np

from graphport.formats.tensorflow_schema import op_defs
from graphport.formats.tensorflow_tensors import DTYPE_NUMBERS, DTYPES
from graphport.ir import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    STRING,
    DType,
    is_float,
    is_integer,
)
from graphport.ir.types import NARROW_FLOATS, NARROW_INTEGERS

# These do not care about the sign bit, so uint64 may pass through them as int64.
_SIGN_BLIND = {
    "AddV2", "BatchMatMulV2", "Cumprod", "Cumsum", "Einsum", "Equal", "MatMul", "Mul", "Neg", "NotEqual", "Pow",
    "Prod", "ReverseV2", "SelectV2", "Square", "Sub", "Sum", "Tile",
}  # fmt: skip
# These only pick among their inputs' values, so integers may pass through them as floats that hold them exactly.
_SELECTING = {"Ceil", "Floor", "MaxPool", "MaxPool3D", "MaxPoolV2"}
# These would round to half precision after every term.
_SUMMING = {
    "AvgPool", "AvgPool3D", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropInputV2", "Cumprod", "Cumsum",
    "DepthwiseConv2dNative", "LogSoftmax", "LRN", "Mean", "Prod", "Softmax", "Sum", "UnsortedSegmentSum",
}  # fmt: skip

Choices = tuple[tuple[str, tuple[int, ...]], ...]  # type attribute -> dtype numbers, the best first


@cache
def _kernels() -> dict[str, list[dict[str, int]]]:
    return json.loads((Path(__file__).with_name("data") / "tensorflow_kernels.json").read_bytes())


@cache
def allowed_dtypes(kind: str) -> dict[str, tuple[int, ...]]:
    """Each type attribute, and the dtype numbers that it may take; none stands for all."""
    return {a.name: tuple(a.allowed_values.list.type) for a in op_defs()[kind].attr if a.type == "type"}


@cache
def lossless_dtypes(kind: str, dtype: DType) -> tuple[int, ...]:
    """The numbers of `dtype` and then of those that hold all its values."""
    wider: list[DType] = []
    if is_float(dtype):
        wider = [wide for wide in (FLOAT32, FLOAT64) if wide.itemsize > dtype.itemsize]
        dtype = FLOAT32 if kind in _SUMMING and dtype in NARROW_FLOATS else dtype
    elif dtype == BOOL:
        wider = [INT32, INT64]
    elif is_integer(dtype):
        wider = [wide for wide in (INT32, INT64) if ml_dtypes.iinfo(dtype).max <= np.iinfo(wide).max]
        wider += [wide for wide in (FLOAT32, FLOAT64) if kind in _SELECTING and wide.itemsize > dtype.itemsize]
        wider += [INT64] if kind in _SIGN_BLIND else []
        if kind == "Sub" and dtype.kind == "u":  # TensorFlow's optimizer makes `0 - x` a Neg, which has no kernel
            dtype = wider[0]
    return tuple({DTYPE_NUMBERS[choice]: None for choice in (dtype, *wider) if choice in DTYPE_NUMBERS})


@cache
def workable_dtypes(kind: str, choices: Choices) -> dict[str, int] | None:
    """The first choice with which the op is legal and has a kernel."""
    allowed = allowed_dtypes(kind)
    legal = [[(name, n) for n in numbers if n in (allowed[name] or numbers)] for name, numbers in choices]
    for option in product(*legal):
        if any(all(masks.get(name, -1) >> n & 1 for name, n in option) for masks in _kernels().get(kind, ())):
            return dict(option)
    return None


def can_cast(source: DType, target: DType) -> bool:
    """Cast is registered for every pair, and finds out only when it runs that it lacks one."""
    pair = (source, target)
    if STRING in pair or not all(dtype in DTYPE_NUMBERS for dtype in pair):
        return False
    if any(dtype in NARROW_INTEGERS for dtype in pair):
        return all(is_integer(dtype) and ml_dtypes.iinfo(dtype).bits >= 4 for dtype in pair)
    if eight_bit := [dtype for dtype in pair if is_float(dtype) and dtype.itemsize == 1]:
        return all(is_float(dtype) for dtype in pair) and all(d in (DTYPES[24], DTYPES[25]) for d in eight_bit)
    return True
