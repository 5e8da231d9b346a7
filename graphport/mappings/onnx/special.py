"""Trigonometric and special functions. ONNX Runtime has few of them in float64, so those are built from others."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, Value
from graphport.mappings.onnx import row, writes
from graphport.ops import special, trigonometry

row("Acos", op=trigonometry.Acos)
row("Acosh", op=trigonometry.Acosh)
row("Asin", op=trigonometry.Asin)
row("Asinh", op=trigonometry.Asinh)
row("Atan", op=trigonometry.Atan)
row("Atanh", op=trigonometry.Atanh)
row("Cosh", op=trigonometry.Cosh)
row("Expm1", op=special.Expm1, since=29, export=False)
row("Log1p", op=special.Log1p, since=29, export=False)
row("Sinh", op=trigonometry.Sinh)
row("Tan", op=trigonometry.Tan)


@writes(ops.Erf)
def write_float64_erf(op: ops.Erf, x: Value) -> Value | None:
    return special.erf_by_series(x) if x.dtype == FLOAT64 else None


@writes(trigonometry.Atan)
def write_float64_atan(op: trigonometry.Atan, x: Value) -> Value | None:
    """The float32 angle, plus the tangent of what it is off by, which is as good as that small angle itself."""
    if x.dtype != FLOAT64:
        return None
    rough = ops.cast(op(ops.cast(x, FLOAT32)), FLOAT64)
    sin, cos, finite = ops.Sin()(rough), ops.Cos()(rough), ops.Clip()(x, -1e30, 1e30)
    return rough + (finite * cos - sin) / (cos + finite * sin)
