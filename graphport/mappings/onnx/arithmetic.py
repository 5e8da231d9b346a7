"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

from functools import reduce
from typing import Any

import ml_dtypes

from graphport import ops
from graphport.ir import FLOAT16, FLOAT32, FLOAT64, INT64, Value, constant, is_float, is_integer
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, row, writes
from graphport.mappings.onnx.integers import exact_power, needs_exact_form

row("Abs", op=ops.Abs)
row("Add", op=ops.Add)
row("And", op=ops.And)
row("Ceil", op=ops.Ceil)
row("Cos", op=ops.Cos)
row("Div", op=ops.Div)
row("Equal", op=ops.Equal)
row("Erf", op=ops.Erf)
row("Exp", op=ops.Exp)
row("Floor", op=ops.Floor)
row("Greater", op=ops.Greater)
row("GreaterOrEqual", op=ops.GreaterEqual)
row("Identity", op=ops.Identity, export=False)
row("IsNaN", op=ops.IsNan)
row("Less", op=ops.Less)
row("LessOrEqual", op=ops.LessEqual)
row("Log", op=ops.Log)
row("Mul", op=ops.Mul)
row("Neg", op=ops.Neg)
row("Not", op=ops.Not)
row("Or", op=ops.Or)
row("Reciprocal", op=ops.Reciprocal)
row("Relu", op=ops.Relu)
row("Round", op=ops.Round)
row("Sigmoid", op=ops.Sigmoid, export=False)
row("Sign", op=ops.Sign, export=False)
row("Sin", op=ops.Sin)
row("Sqrt", op=ops.Sqrt)
row("Sub", op=ops.Sub)
row("Tanh", op=ops.Tanh)
row("Where", op=ops.Where)
row("Xor", op=ops.Xor)


@reads("Max", op=ops.Maximum)
def read_max(node: SourceNode, *inputs: Value) -> Value:
    return reduce(ops.Maximum(), inputs)


@reads("Min", op=ops.Minimum)
def read_min(node: SourceNode, *inputs: Value) -> Value:
    return reduce(ops.Minimum(), inputs)


@writes(ops.AddN, "Sum")
def write_sum(op: ops.AddN, *terms: Value) -> Value:
    return emit("Sum", *terms)


@reads("Sum", "Mean", op=ops.Add)
def read_sum(node: SourceNode, *inputs: Value) -> Value:
    total = ops.add_all(*inputs)
    return total / len(inputs) if node.kind == "Mean" and len(inputs) > 1 else total


@reads("Mod", op=(ops.FloorMod, ops.TruncateMod))
def read_mod(node: SourceNode, a: Value, b: Value) -> Value:
    return ops.TruncateMod()(a, b) if node["fmod"] else ops.FloorMod()(a, b)


@reads("Pow", op=ops.Pow)
def read_pow(node: SourceNode, base: Value, exponent: Value) -> Value:
    """The exponent may have another dtype; the result has the base's."""
    if is_integer(base.dtype) and is_integer(exponent.dtype):
        if exponent.is_constant and (exponent.constant >= 0).all():
            return base ** ops.cast(exponent, base.dtype)
        wide, exponent = ops.cast(base, INT64), ops.cast(exponent, INT64)
        is_fraction = (exponent < 0) & (abs(wide) > 1)
        return ops.cast(ops.Where()(is_fraction, 0, wide ** abs(exponent)), base.dtype)
    if base.dtype == exponent.dtype:
        return base**exponent
    common = FLOAT64 if is_integer(base.dtype) or FLOAT64 in (base.dtype, exponent.dtype) else FLOAT32
    return ops.cast(ops.cast(base, common) ** ops.cast(exponent, common), base.dtype)


@reads("Clip", op=ops.Clip)
def read_clip(node: SourceNode, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    """A bound that is left out is the last finite number, so it still limits an infinity."""
    limits: Any = ml_dtypes.finfo(x.dtype) if is_float(x.dtype) else ml_dtypes.iinfo(x.dtype)

    def bound(given: Value | None, key: str, limit: float) -> Value:
        if given is not None:
            return ops.reshape(given, [])
        return constant(min(max(node.get(key, limit), limits.min), limits.max), x.dtype)

    return ops.Clip()(x, bound(low, "min", limits.min), bound(high, "max", limits.max))


@writes(ops.Maximum, "Max")
@writes(ops.Minimum, "Min")
def write_extremum(op: ops.Maximum | ops.Minimum, a: Value, b: Value) -> Value:
    return emit("Max" if isinstance(op, ops.Maximum) else "Min", a, b)


@writes(ops.Pow, "Pow")
def write_pow(op: ops.Pow, base: Value, exponent: Value) -> Value:
    return exact_power(base, exponent) if needs_exact_form(base) else emit("Pow", base, exponent)


@writes(ops.Sign, "Sign")
def write_sign(op: ops.Sign, x: Value) -> Value:
    """For NaN in float16, ONNX Runtime's kernel gives 0."""
    signs = emit("Sign", x)
    return ops.Where()(ops.IsNan()(x), x, signs) if x.dtype == FLOAT16 and target().source != "onnx" else signs


@writes(ops.IsInf, "IsInf")
def write_is_inf(op: ops.IsInf, x: Value) -> Value:
    return emit("IsInf", x)


@writes(ops.FloorMod, "Mod")
def write_floor_mod(op: ops.FloorMod, a: Value, b: Value) -> Value | None:
    return emit("Mod", a, b) if is_integer(a.dtype) or target().opset >= 28 else None


@writes(ops.TruncateMod, "Mod")
def write_truncate_mod(op: ops.TruncateMod, a: Value, b: Value) -> Value | None:
    # ONNX Runtime computes fmod in float64, which is not exact for 64-bit integers.
    return emit("Mod", a, b, fmod=1) if is_float(a.dtype) or a.dtype.itemsize < FLOAT64.itemsize else None


@writes(ops.Clip, "Clip")
def write_clip(op: ops.Clip, x: Value, low: Value, high: Value) -> Value | None:
    return emit("Clip", x, low, high) if low.tensor_type.shape == high.tensor_type.shape == () else None


@writes(ops.Sigmoid, "Sigmoid")
def write_sigmoid(op: ops.Sigmoid, x: Value) -> Value | None:
    """ONNX Runtime's kernel has no digits left far below zero, where users of float64 expect them."""
    return None if x.dtype == FLOAT64 and target().source != "onnx" else emit("Sigmoid", x)
