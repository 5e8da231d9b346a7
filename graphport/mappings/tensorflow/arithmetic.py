"""Elementwise arithmetic, comparisons and casts."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_kernels import can_cast
from graphport.ir import BOOL, FLOAT32, INT32, Value, constant, dtype_name, is_complex, is_float, is_integer
from graphport.ir.types import NARROW_FLOATS
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, row, writes
from graphport.mappings.tensorflow.emitted import emitted_as
from graphport.mappings.tensorflow.lists import elementwise
from graphport.ops.bitwise import TruncatingCast
from graphport.ops.complex import Conj

_PRODUCTS = ("MatMul", "BatchMatMulV2", "Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput")
# Between other floats, TensorFlow rounds even when it is asked to truncate.
_TRUNCATED_CASTS = {("float64", "float32"), ("float64", "float16"), ("float32", "float16"), ("float32", "bfloat16")}

row("Abs", op=ops.Abs)
row("AddV2", "Add", op=ops.Add, export=False)
row("Ceil", op=ops.Ceil)
row("Cos", op=ops.Cos)
row("Div", "RealDiv", op=ops.Div, export=False)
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
    if node["Truncate"] and all(is_float(d) or is_complex(d) for d in (x.dtype, dtype)):
        if (x.dtype.name, dtype.name) in _TRUNCATED_CASTS:
            return TruncatingCast(dtype=dtype)(x)
        if dtype.itemsize == 1 or (x.dtype != dtype and "c" in (x.dtype.kind, dtype.kind)):
            raise UnsupportedError(f"Truncate is not supported from {dtype_name(x.dtype)} to {dtype_name(dtype)}")
    return ops.cast(x, dtype)


@reads("Equal", "NotEqual", op=(ops.Equal, ops.NotEqual))
def read_equal(node: SourceNode, a: Value, b: Value) -> Value:
    """On request, tensors whose shapes are known not to fit are simply unequal."""
    if not node["incompatible_shape_error"] and a.has_rank and b.has_rank:
        for sizes in zip(a.shape[::-1], b.shape[::-1]):
            if len({size for size in sizes if isinstance(size, int)} - {1}) > 1:
                return constant(node.kind == "NotEqual")
    return ops.Equal()(a, b) if node.kind == "Equal" else ops.NotEqual()(a, b)


@writes(ops.Equal, "Equal")
@writes(ops.NotEqual, "NotEqual")
def write_equal(op: ops.Equal | ops.NotEqual, a: Value, b: Value) -> Value:
    return emit(type(op).__name__, a, b)


@reads("TruncateDiv", op=ops.Div)
def read_truncate_div(node: SourceNode, a: Value, b: Value) -> Value:
    return ops.truncate(a / b) if is_float(a.dtype) else a / b


@reads("SquaredDifference", op=ops.Square)
def read_squared_difference(node: SourceNode, a: Value, b: Value) -> Value:
    difference = a - b
    return Conj()(difference) * difference if is_complex(a.dtype) else ops.Square()(difference)


@reads("AddN", "AccumulateNV2", op=ops.Add)
def read_add_n(node: SourceNode, *terms: Value) -> Value:
    node.ignore("shape")
    return elementwise(node, ops.add_all, *terms)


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


@writes(ops.Add, "AddV2", "BiasAdd")
def write_add(op: ops.Add, a: Value, b: Value) -> Value:
    """TensorFlow fuses a BiasAdd, but no AddV2, into the product before it."""
    for x, bias in ((a, b), (b, a)):
        if emitted_as(x, *_PRODUCTS) and _is_bias(bias, x):
            return emit("BiasAdd", x, ops.reshape(bias, [-1]))
    return emit("AddV2", a, b)


def _is_bias(bias: Value, x: Value) -> bool:
    if not (is_float(x.dtype) and x.has_rank and bias.has_rank and 0 < bias.rank <= x.rank <= 5):
        return False
    return bias.size == bias.shape[-1] == x.shape[-1]


@writes(ops.Div, "RealDiv", "Div")
def write_div(op: ops.Div, a: Value, b: Value) -> Value:
    return emit("Div" if is_integer(a.dtype) else "RealDiv", a, b)


@writes(ops.Abs)
def write_unsigned_abs(op: ops.Abs, x: Value) -> Value | None:
    return x if x.dtype.kind == "u" else None


@writes(ops.Sign)
def write_unsigned_sign(op: ops.Sign, x: Value) -> Value | None:
    return ops.Minimum()(x, 1) if x.dtype.kind == "u" else None


@writes(ops.Clip, "Relu6")
def write_clip(op: ops.Clip, x: Value, low: Value, high: Value) -> Value | None:
    bounds = [bound.constant.item() for bound in (low, high) if bound.is_constant and bound.rank == 0]
    return emit("Relu6", x) if bounds == [0, 6] else None


@writes(ops.Cast, "Cast")
def write_cast(op: ops.Cast, x: Value) -> Value:
    if is_complex(x.dtype) and op.dtype == BOOL:  # TensorFlow's cast looks at the real part alone
        return ops.NotEqual()(x, 0)
    if can_cast(x.dtype, op.dtype):
        return emit("Cast", x)
    for between in (FLOAT32,) if x.dtype in NARROW_FLOATS else (INT32, FLOAT32):
        if can_cast(x.dtype, between) and can_cast(between, op.dtype):
            return ops.cast(ops.cast(x, between), op.dtype)
    raise UnsupportedError(f"TensorFlow has no cast from {dtype_name(x.dtype)} to {dtype_name(op.dtype)}")
