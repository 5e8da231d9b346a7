"""Casts among all of ONNX's element types."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.formats.onnx_tensors import decode_dtype, element_type
from graphport.ir import BOOL, FLOAT32, FLOAT64, INT32, INT64, STRING, DType, Value, is_float, is_integer
from graphport.ir.types import NARROW_FLOATS, NARROW_INTEGERS
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.ops.bitwise import binary_exponent, power_of_two
from graphport.ops.quantization import saturated
from graphport.ops.strings import FormatNumber, ParseNumber

_POWERS_ONLY = "float8_e8m0fnu"


def _is_float8(dtype: DType) -> bool:
    return dtype.name.startswith("float8")


@reads("Cast", "CastLike", op=ops.Cast)
def read_cast(node: SourceNode, x: Value, like: Value | None = None) -> Value:
    dtype = decode_dtype(node["to"]) if like is None else like.dtype
    saturate, rounding = node.get("saturate", 1), node.get("round_mode", "up")
    if x.dtype == dtype:
        return x
    if x.dtype == STRING:
        x = _parsed(x, dtype)
    elif x.dtype in NARROW_INTEGERS:
        x = ops.cast(x, INT32)
    if dtype == STRING:
        return _formatted(x)
    if dtype.name == _POWERS_ONLY:
        return ops.cast(_nearby_power(ops.cast(x, FLOAT64), rounding, saturate), dtype)
    if _is_float8(dtype) and saturate:
        return saturated(x, dtype)
    return ops.cast(ops.cast(x, INT32) if dtype in NARROW_INTEGERS else x, dtype)


def _parsed(text: Value, dtype: DType) -> Value:
    """Only 64-bit integers need more digits than a float64 has. Others may be written with a fraction."""
    if is_integer(dtype) and dtype.itemsize == 8:
        return ParseNumber(dtype=dtype)(text)
    number = ParseNumber(dtype=FLOAT64)(text)
    return number if is_float(dtype) else ops.cast(number, INT64)


def _formatted(x: Value) -> Value:
    """As ONNX Runtime does it: the standard leaves the digits open."""
    if not is_float(x.dtype):
        return FormatNumber()(ops.cast(x, INT32) if x.dtype == BOOL else x)
    x = ops.cast(x, FLOAT32) if x.dtype in NARROW_FLOATS else x
    text = FormatNumber(shortest=True, precision=8)(x)
    for found, word in ((ops.IsNan()(x), b"NaN"), (ops.Equal()(x, np.inf), b"INF"), (ops.Equal()(x, -np.inf), b"-INF")):
        text = ops.Where()(found, word, text)
    return text


def _nearby_power(x: Value, rounding: str, saturate: bool) -> Value:
    size, smallest, largest = abs(x), 2.0**-127, 2.0**127
    limited = ops.Clip()(size, smallest, largest)
    power = power_of_two(binary_exponent(limited, -127, 127))
    if rounding != "down":
        power = ops.Where()(limited > power if rounding == "up" else limited >= power * 1.5, power * 2, power)
    is_number = ~ops.IsNan()(x) if saturate else ops.Equal()(size, limited)
    return ops.cast(ops.Where()(is_number, power, np.nan), FLOAT32)


@writes(ops.Cast, "Cast")
def write_cast(op: ops.Cast, x: Value) -> Value:
    rounding = "nearest" if op.dtype.name == _POWERS_ONLY else None
    return emit("Cast", x, to=element_type(op.dtype), saturate=0 if _is_float8(op.dtype) else None, round_mode=rounding)


@reads("IsInf", op=ops.IsInf)
def read_is_inf(node: SourceNode, x: Value) -> Value:
    x = ops.cast(x, FLOAT32) if _is_float8(x.dtype) else x
    positive, negative = node["detect_positive"], node["detect_negative"]
    if positive and negative:
        return ops.IsInf()(x)
    return ops.Equal()(x, np.inf if positive else -np.inf if negative else np.nan)
