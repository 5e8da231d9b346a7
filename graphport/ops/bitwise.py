"""Ops on the bits of numbers."""

from __future__ import annotations

from math import log

import ml_dtypes
import numpy as np

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import (
    BOOL,
    FLOAT64,
    INT64,
    Array,
    DType,
    Gradients,
    Node,
    Op,
    TensorType,
    Value,
    constant,
    dtype_name,
    is_float,
    merge_dims,
)
from graphport.ops.families import Elementwise, Ufunc
from graphport.ops.trigonometry import has_sign_bit


def width(dtype: DType) -> int:
    return 8 * dtype.itemsize


def unsigned(dtype: DType) -> DType:
    return np.dtype(f"uint{width(dtype)}")


class BitwiseAnd(Ufunc):
    ufunc = np.bitwise_and

    def expand(self, a: Value, b: Value) -> Value:
        first, second = (_split(ops.cast(x, INT64), width(x.dtype), 1) % 2 for x in (a, b))
        return ops.cast(_join(first * second, width(a.dtype), 1), a.dtype)


class BitwiseOr(Ufunc):
    ufunc = np.bitwise_or

    def expand(self, a: Value, b: Value) -> Value:
        return a + b - BitwiseAnd()(a, b)


class BitwiseXor(Ufunc):
    ufunc = np.bitwise_xor

    def expand(self, a: Value, b: Value) -> Value:
        return a + b - BitwiseAnd()(a, b) * 2


class BitwiseNot(Ufunc):
    ufunc = np.invert

    def expand(self, x: Value) -> Value:
        return constant(~np.zeros((), x.dtype)) - x


class LeftShift(Ufunc):
    """By a count from 0 to one less than the dtype's width."""

    ufunc = np.left_shift
    is_differentiable = False


class RightShift(Ufunc):
    """By a count from 0 to one less than the dtype's width. A negative number stays negative."""

    ufunc = np.right_shift
    is_differentiable = False


def _split(bits: Value, count: int, size: int) -> Value:
    """A new last axis of `count` pieces of `size` bits, lowest first. Each still has the higher ones above it."""
    return RightShift()(ops.expand_dims(bits, -1), np.arange(count) * size)


def _join(pieces: Value, count: int, size: int) -> Value:
    # Some runtimes add up a plain sum in float64, but none a running one.
    return ops.Gather(axis=-1)(ops.CumSum(axis=-1)(LeftShift()(pieces, np.arange(count) * size)), count - 1)


class Bitcast(Op):
    """The same little-endian bytes as another dtype. A narrower one adds a last axis, and a wider one consumes it."""

    dtype: DType
    is_differentiable = False
    widens_floats = False

    def simplify(self, x: Value) -> Value | None:
        return ops.StopGradient()(x) if x.dtype == self.dtype else None

    def infer(self, x: Value) -> TensorType:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        if not x.has_rank or old == new:
            return TensorType(self.dtype, x.tensor_type.shape)
        if old > new:
            return TensorType(self.dtype, (*x.shape, old // new))
        if not x.rank:
            raise GraphportError(f"a scalar has too few bytes for {dtype_name(self.dtype)}")
        merge_dims(x.shape[-1], new // old)
        return TensorType(self.dtype, x.shape[:-1])

    def compute(self, x: Array) -> Array:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        shape = x.shape if old == new else (*x.shape, old // new) if old > new else x.shape[:-1]
        return np.ascontiguousarray(x).reshape(-1).view(self.dtype).reshape(shape)

    def expand(self, x: Value) -> Value:
        """By arithmetic, to which every NaN is the same one."""
        for dtype in (x.dtype, self.dtype):
            if dtype.kind not in "biu" and not (is_float(dtype) and dtype.itemsize > 1):
                raise UnsupportedError(f"the bits of {dtype_name(dtype)} cannot be reached by arithmetic")
        old, new = width(x.dtype), width(self.dtype)
        bits = _float_to_bits(x) if is_float(x.dtype) else x
        if old > new:
            bits = _split(ops.cast(bits, INT64), old // new, new)
        elif old < new:
            bits = _join(ops.cast(ops.cast(bits, unsigned(x.dtype)), INT64), new // old, old)
        if is_float(self.dtype):
            return _bits_to_float(ops.cast(ops.cast(bits, f"int{new}"), INT64), self.dtype)
        return ops.cast(ops.cast(bits, np.uint8) if self.dtype == BOOL else bits, self.dtype)


def power_of_two(exponent: Value) -> Value:
    return ops.Pow()(2.0, exponent)


def binary_exponent(size: Value, lowest: int, highest: int) -> Value:
    """The floor of the base-2 logarithm of a float64, kept within these bounds."""
    near = ops.Clip()(ops.Round()(ops.Log()(size) / log(2)), lowest, highest)
    return ops.Maximum()(near - ops.cast(size < power_of_two(near), FLOAT64), lowest)


def _float_to_bits(x: Value) -> Value:
    info, wide = ml_dtypes.finfo(x.dtype), ops.cast(x, FLOAT64)
    size, one = abs(wide), 1 << info.nmant
    exponent = binary_exponent(size, info.minexp, info.maxexp - 1)
    # The significand's leading one, which a subnormal number lacks, carries into the exponent's field.
    significand = ops.cast(size / power_of_two(exponent) * float(one), INT64)
    finite = ops.cast(exponent - info.minexp, INT64) * one + significand
    special = ops.cast(ops.IsNan()(wide), INT64) * (one // 2) + ((1 << info.nexp) - 1) * one
    sign = ops.cast(has_sign_bit(wide), INT64) * -(1 << (width(x.dtype) - 1))
    return ops.Where()(ops.IsFinite()(wide), finite, special) + sign


def _bits_to_float(bits: Value, dtype: DType) -> Value:
    info = ml_dtypes.finfo(dtype)
    field = ops.cast(RightShift()(bits, info.nmant) % (1 << info.nexp), FLOAT64)
    fraction = ops.cast(bits % (1 << info.nmant), FLOAT64) * 2.0**-info.nmant
    finite = (fraction + ops.Minimum()(field, 1)) * power_of_two(ops.Maximum()(field, 1) + (info.minexp - 1))
    special = ops.Where()(fraction > 0, np.nan, constant(np.inf, FLOAT64))
    size = ops.Where()(field < (1 << info.nexp) - 1, finite, special)
    return ops.cast(size * (1 - 2 * ops.cast(bits < 0, FLOAT64)), dtype)


class TruncatingCast(Elementwise):
    """To a narrower float, with the bits that do not fit cut off instead of rounded."""

    dtype: DType

    def result_dtype(self, x: Value) -> DType:
        return self.dtype

    def expand(self, x: Value) -> Value:
        mask = -1 << (ml_dtypes.finfo(x.dtype).nmant - ml_dtypes.finfo(self.dtype).nmant)
        cut = Bitcast(dtype=x.dtype)(BitwiseAnd()(Bitcast(dtype=np.dtype(f"int{width(x.dtype)}"))(x), mask))
        return ops.cast(ops.Where()(ops.IsNan()(x), x, cut), self.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.cast(grad, node.inputs[0].dtype)]
