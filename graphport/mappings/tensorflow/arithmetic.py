"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Value, is_float
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row

row("Abs", op=ops.Abs)
row("AddV2", "Add", op=ops.Add)
row("Ceil", op=ops.Ceil)
row("Cos", op=ops.Cos)
row("Div", "RealDiv", op=ops.Div)
row("Equal", op=ops.Equal)
row("Erf", op=ops.Erf)
row("Exp", op=ops.Exp)
row("Floor", op=ops.Floor)
row("FloorDiv", op=ops.FloorDiv)
row("FloorMod", op=ops.FloorMod)
row("Greater", op=ops.Greater)
row("GreaterEqual", op=ops.GreaterEqual)
row("IsFinite", op=ops.IsFinite)
row("IsInf", op=ops.IsInf)
row("IsNan", op=ops.IsNan)
row("Less", op=ops.Less)
row("LessEqual", op=ops.LessEqual)
row("Log", op=ops.Log)
row("LogicalAnd", op=ops.And)
row("LogicalNot", op=ops.Not)
row("LogicalOr", op=ops.Or)
row("Maximum", op=ops.Maximum)
row("Minimum", op=ops.Minimum)
row("Mul", op=ops.Mul)
row("Neg", op=ops.Neg)
row("NotEqual", op=ops.NotEqual)
row("Pow", op=ops.Pow)
row("Reciprocal", "Inv", op=ops.Reciprocal)
row("Relu", op=ops.Relu)
row("Round", "Rint", op=ops.Round)
row("Rsqrt", op=ops.Rsqrt)
row("SelectV2", op=ops.Where)
row("Sigmoid", op=ops.Sigmoid)
row("Sign", op=ops.Sign)
row("Sin", op=ops.Sin)
row("Sqrt", op=ops.Sqrt)
row("Square", op=ops.Square)
row("Sub", op=ops.Sub)
row("Tanh", op=ops.Tanh)
row("TruncateMod", "Mod", op=ops.TruncateMod)


@reads("Cast", op=ops.Cast)
def read_cast(node: SourceNode, x: Value) -> Value:
    dtype = node["DstT"]
    if node["Truncate"] and is_float(x.dtype) and is_float(dtype) and dtype.itemsize < x.dtype.itemsize:
        raise UnsupportedError("a cast between floats that cuts bits off instead of rounding is not supported")
    return ops.cast(x, dtype)


@reads("TruncateDiv", op=ops.Div)
def read_truncate_div(node: SourceNode, a: Value, b: Value) -> Value:
    return ops.truncate(a / b) if is_float(a.dtype) else a / b


@reads("SquaredDifference", op=ops.Square)
def read_squared_difference(node: SourceNode, a: Value, b: Value) -> Value:
    return ops.Square()(a - b)


@reads("AddN", "AccumulateNV2", op=ops.Add)
def read_add_n(node: SourceNode, *terms: Value) -> Value:
    node.ignore("shape")
    return ops.add_all(*terms)


@reads("BiasAdd", "BiasAddV1", op=ops.Add)
def read_bias_add(node: SourceNode, x: Value, bias: Value) -> Value:
    return x + (ops.expand_dims(bias, *range(1, x.rank - 1)) if node.get("data_format") == "NCHW" else bias)


@reads("ClipByValue", op=ops.Clip)
def read_clip_by_value(node: SourceNode, x: Value, low: Value, high: Value) -> Value:
    return ops.Clip()(x, low, ops.Maximum()(high, low))  # here the lower bound wins if they cross


@reads("Select", op=ops.Where)
def read_select(node: SourceNode, condition: Value, a: Value, b: Value) -> Value:
    """A vector of conditions picks whole rows."""
    if condition.has_rank and condition.rank == 0:
        return ops.Where()(condition, a, b)
    padding = ops.full([ops.rank_of(a) - ops.rank_of(condition)], 1)
    aligned = condition if padding.size == 0 else ops.reshape(condition, [ops.shape_of(condition), padding])
    return ops.Where()(aligned, a, b)
