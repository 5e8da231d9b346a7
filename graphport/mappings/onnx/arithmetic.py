"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

from graphport import ops
from graphport.formats.onnx_tensors import decode_dtype, element_type
from graphport.ir import FLOAT64, Value, is_float, is_integer
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, row, writes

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
row("Sigmoid", op=ops.Sigmoid)
row("Sign", op=ops.Sign)
row("Sin", op=ops.Sin)
row("Sqrt", op=ops.Sqrt)
row("Sub", op=ops.Sub)
row("Tanh", op=ops.Tanh)
row("Where", op=ops.Where)
row("Xor", op=ops.Xor)


@writes(ops.Maximum, "Max")
@writes(ops.Minimum, "Min")
def write_extremum(op: ops.Maximum | ops.Minimum, a: Value, b: Value) -> Value:
    return emit("Max" if isinstance(op, ops.Maximum) else "Min", a, b)


@writes(ops.Pow, "Pow")
def write_pow(op: ops.Pow, base: Value, exponent: Value) -> Value:
    return emit("Pow", base, exponent)


@writes(ops.IsInf, "IsInf")
def write_is_inf(op: ops.IsInf, x: Value) -> Value:
    return emit("IsInf", x)


@reads("Cast", op=ops.Cast)
def read_cast(node: SourceNode, x: Value) -> Value:
    return ops.cast(x, decode_dtype(node["to"]))


@writes(ops.Cast, "Cast")
def write_cast(op: ops.Cast, x: Value) -> Value:
    return emit("Cast", x, to=element_type(op.dtype))


@writes(ops.FloorMod, "Mod")
def write_floor_mod(op: ops.FloorMod, a: Value, b: Value) -> Value | None:
    return emit("Mod", a, b) if is_integer(a.dtype) else None


@writes(ops.TruncateMod, "Mod")
def write_truncate_mod(op: ops.TruncateMod, a: Value, b: Value) -> Value | None:
    # ONNX Runtime computes fmod in float64, which is not exact for 64-bit integers.
    return emit("Mod", a, b, fmod=1) if is_float(a.dtype) or a.dtype.itemsize < FLOAT64.itemsize else None


@writes(ops.Clip, "Clip")
def write_clip(op: ops.Clip, x: Value, low: Value, high: Value) -> Value | None:
    return emit("Clip", x, low, high) if low.tensor_type.shape == high.tensor_type.shape == () else None
