"""Weights in GGUF's block formats. Each decoder takes a matrix of bytes with one block in each row."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.onnx_tensors import decode_dtype
from graphport.ir import FLOAT16, FLOAT32, INT32, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads
from graphport.ops.bitwise import Bitcast, RightShift

_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def _half(rows: Value, start: int) -> Value:
    return ops.cast(Bitcast(dtype=FLOAT16)(rows[:, start : start + 2]), FLOAT32)[:, None]


def _signed(rows: Value) -> Value:
    return ops.cast(ops.cast(rows, np.int8), FLOAT32)


def _fields(rows: Value, bits: int, run: int) -> Value:
    """Numbers of `bits` bits: the lowest of each of `run` bytes, then the next lowest, and so on, run after run."""
    count, size = rows.static_dim(0), rows.static_dim(1)
    runs = ops.reshape(rows, [count, size // run, 1, run])
    fields = RightShift()(runs, np.arange(0, 8, bits)[:, None]) % 2**bits
    return ops.cast(ops.reshape(fields, [count, size * 8 // bits]), FLOAT32)


def _looked_up(table: tuple[float, ...], indices: Value) -> Value:
    return ops.Gather()(constant(table, FLOAT32), ops.cast(indices, INT32))


def _repeated(scales: Value, times: int) -> Value:
    return ops.Gather(axis=1)(scales, np.arange(scales.static_dim(1)).repeat(times))


def _five_bits(rows: Value) -> Value:
    return _fields(rows[:, :4], 1, 1) * 16 + _fields(rows[:, 4:], 4, 16)


def _mxfp4(rows: Value) -> Value:
    halved_powers = tuple(2.0 ** (exponent - 128) for exponent in range(256))
    return _looked_up(halved_powers, rows[:, :1]) * _looked_up(_DOUBLED_FLOAT4, _fields(rows[:, 1:], 4, 16))


def _q2_k(rows: Value) -> Value:
    pairs = _fields(rows[:, :16], 4, 16)
    scales, offsets = _half(rows, 80) * pairs[:, :16], _half(rows, 82) * pairs[:, 16:]
    return _repeated(scales, 16) * _fields(rows[:, 16:80], 2, 32) - _repeated(offsets, 16)


def _q3_k(rows: Value) -> Value:
    scales = _fields(rows[:, 96:104], 4, 8) + _fields(rows[:, 104:108], 2, 4) * 16 - 32
    levels = _fields(rows[:, 32:96], 2, 32) + _fields(rows[:, :32], 1, 32) * 4 - 4
    return _repeated(_half(rows, 108) * scales, 16) * levels


def _with_six_bit_scales(rows: Value, levels: Value) -> Value:
    """Four scales and four offsets have a byte each, whose top bits complete the nibbles of the other four."""
    nibbles = _fields(rows[:, 12:16], 4, 4)

    def expanded(index: int) -> Value:
        own = rows[:, 4 + 4 * index : 8 + 4 * index]
        others = nibbles[:, 4 * index : 4 + 4 * index] + ops.cast(own / 64, FLOAT32) * 16
        return _repeated(_half(rows, 2 * index) * ops.concat([ops.cast(own % 64, FLOAT32), others], 1), 32)

    return expanded(0) * levels - expanded(1)


def _q6_k(rows: Value) -> Value:
    levels = _fields(rows[:, :128], 4, 64) + _fields(rows[:, 128:192], 2, 32) * 16 - 32
    return _repeated(_half(rows, 208) * _signed(rows[:, 192:208]), 16) * levels


def _iq4_xs(rows: Value) -> Value:
    scales = _fields(rows[:, 4:8], 4, 1) + _fields(rows[:, 2:4], 2, 1) * 16 - 32
    return _repeated(_half(rows, 0) * scales, 32) * _looked_up(_NONLINEAR_LEVELS, _fields(rows[:, 8:], 4, 16))


# The elements and the bytes of a block, and its decoder.
FORMATS: dict[str, tuple[int, int, Callable[[Value], Value]]] = {
    "gguf:q4_0": (32, 18, lambda r: _half(r, 0) * (_fields(r[:, 2:], 4, 16) - 8)),
    "gguf:q4_1": (32, 20, lambda r: _half(r, 0) * _fields(r[:, 4:], 4, 16) + _half(r, 2)),
    "gguf:q5_0": (32, 22, lambda r: _half(r, 0) * (_five_bits(r[:, 2:]) - 16)),
    "gguf:q5_1": (32, 24, lambda r: _half(r, 0) * _five_bits(r[:, 4:]) + _half(r, 2)),
    "gguf:q8_0": (32, 34, lambda r: _half(r, 0) * _signed(r[:, 2:])),
    "gguf:q8_1": (32, 36, lambda r: _half(r, 0) * _signed(r[:, 4:])),
    "gguf:q2_k": (256, 84, _q2_k),
    "gguf:q3_k": (256, 110, _q3_k),
    "gguf:q4_k": (256, 144, lambda r: _with_six_bit_scales(r, _fields(r[:, 16:], 4, 32))),
    "gguf:q5_k": (
        256,
        176,
        lambda r: _with_six_bit_scales(r, _fields(r[:, 48:], 4, 32) + _fields(r[:, 16:48], 1, 32) * 16),
    ),
    "gguf:q6_k": (256, 210, _q6_k),
    "gguf:q8_k": (256, 292, lambda r: Bitcast(dtype=FLOAT32)(r[:, :4])[:, None] * _signed(r[:, 4:260])),
    "gguf:iq4_nl": (32, 18, lambda r: _half(r, 0) * _looked_up(_NONLINEAR_LEVELS, _fields(r[:, 2:], 4, 16))),
    "gguf:iq4_xs": (256, 136, _iq4_xs),
    "gguf:mxfp4": (32, 17, _mxfp4),
    "gguf:tq2_0": (256, 66, lambda r: _half(r, 64) * (_fields(r[:, :64], 2, 32) - 1)),
}


@reads("DequantizePacked", op=Bitcast)
def read_dequantize_packed(node: SourceNode, x: Value) -> Value:
    if node["format"] not in FORMATS:
        raise UnsupportedError(f"the format {node['format']} is not supported; these are: {', '.join(FORMATS)}")
    (elements, size, decode), shape = FORMATS[node["format"]], node["shape"]
    blocks = decode(ops.reshape(x, [prod(shape) // elements, size]))
    return ops.cast(ops.reshape(blocks, shape), decode_dtype(node["output_dtype"]))
