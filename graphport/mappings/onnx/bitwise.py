"""Ops on the bits of numbers."""

from __future__ import annotations

from graphport import ops
from graphport.formats.onnx_tensors import decode_dtype, element_type
from graphport.ir import Value, is_float
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, row, writes
from graphport.ops.bitwise import (
    Bitcast,
    BitwiseAnd,
    BitwiseNot,
    BitwiseOr,
    BitwiseXor,
    LeftShift,
    RightShift,
    unsigned,
    width,
)

row("BitwiseAnd", op=BitwiseAnd, since=18)
row("BitwiseNot", op=BitwiseNot, since=18)
row("BitwiseOr", op=BitwiseOr, since=18)
row("BitwiseXor", op=BitwiseXor, since=18)


@reads("BitShift", op=(LeftShift, RightShift))
def read_bit_shift(node: SourceNode, x: Value, count: Value) -> Value:
    """A count that is out of range shifts every bit out."""
    last = width(x.dtype) - 1
    fits = (count >= 0) & (count <= last)
    shift = LeftShift() if node["direction"] == "LEFT" else RightShift()
    shifted = shift(x, ops.Where()(fits, count, last))
    return shifted if isinstance(shift, RightShift) and x.dtype.kind == "i" else ops.Where()(fits, shifted, 0)


@writes(LeftShift, "BitShift")
@writes(RightShift, "BitShift")
def write_shift(op: LeftShift | RightShift, x: Value, count: Value) -> Value:
    is_left = isinstance(op, LeftShift)
    if x.dtype.kind == "u" or target().opset >= 28:
        return emit("BitShift", x, count, direction="LEFT" if is_left else "RIGHT")

    def as_unsigned(bits: Value) -> Value:
        return ops.cast(op(ops.cast(bits, unsigned(x.dtype)), ops.cast(count, unsigned(x.dtype))), x.dtype)

    return as_unsigned(x) if is_left else ops.Where()(x < 0, -1 - as_unsigned(-1 - x), as_unsigned(x))


@reads("BitCast", op=Bitcast)
def read_bit_cast(node: SourceNode, x: Value) -> Value:
    return Bitcast(dtype=decode_dtype(node["to"]))(x)


@writes(Bitcast, "BitCast")
def write_bit_cast(op: Bitcast, x: Value) -> Value | None:
    if target().opset < 26:
        if is_float(x.dtype):
            target().note("Before opset 26, a bit cast of a NaN gives the bits of the standard NaN.")
        return None
    # The op itself keeps the width; changing that is left to the expansion on integers.
    if x.dtype.itemsize == op.dtype.itemsize:
        has_kernel = {x.dtype.kind, op.dtype.kind} <= set("biuf")
        return emit("BitCast", x, to=element_type(op.dtype)) if has_kernel else None
    if not (is_float(x.dtype) or is_float(op.dtype)):
        return None
    return op(Bitcast(dtype=unsigned(op.dtype))(Bitcast(dtype=unsigned(x.dtype))(x)))
