"""Ops on the bits of numbers."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops import bitwise

row("BitwiseAnd", op=bitwise.BitwiseAnd)
row("BitwiseOr", op=bitwise.BitwiseOr)
row("BitwiseXor", op=bitwise.BitwiseXor)
row("Invert", op=bitwise.BitwiseNot)


@reads("LeftShift", "RightShift", op=(bitwise.LeftShift, bitwise.RightShift))
def read_shift(node: SourceNode, x: Value, count: Value) -> Value:
    shift = bitwise.LeftShift() if node.kind == "LeftShift" else bitwise.RightShift()
    last = bitwise.width(x.dtype) - 1
    return shift(x, ops.Where()(count > last, last, ops.Where()(count < 0, 0, count)))


@writes(bitwise.LeftShift, "LeftShift")
@writes(bitwise.RightShift, "RightShift")
def write_shift(op: bitwise.LeftShift | bitwise.RightShift, x: Value, count: Value) -> Value:
    return emit(type(op).__name__, x, count)


@reads("Bitcast", op=bitwise.Bitcast)
def read_bitcast(node: SourceNode, x: Value) -> Value:
    return bitwise.Bitcast(dtype=node["type"])(x)


@writes(bitwise.Bitcast, "Bitcast")
def write_bitcast(op: bitwise.Bitcast, x: Value) -> Value | None:
    is_native = all(dtype.kind in "iuc" or dtype.itemsize > 1 for dtype in (x.dtype, op.dtype))
    return emit("Bitcast", x, T=x.dtype, type=op.dtype) if is_native else None


@writes(bitwise.TruncatingCast, "Cast")
def write_truncating_cast(op: bitwise.TruncatingCast, x: Value) -> Value:
    return emit("Cast", x, Truncate=True)
