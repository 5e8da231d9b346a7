"""Storing floats as small numbers and a scale, and imitating that in floats."""

from __future__ import annotations

import ml_dtypes

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, INT32, DType, Gradients, Node, Op, Value, is_float, normalize_axis
from graphport.ops.families import Elementwise


def widened(x: Value) -> Value:
    """A quantized number in a dtype that arithmetic works on."""
    return ops.cast(x, FLOAT32 if is_float(x.dtype) else INT32)


def saturated(x: Value, dtype: DType) -> Value:
    """A float as `dtype`, with the nearest finite number in place of one that is out of range."""
    limits = ml_dtypes.finfo(dtype) if is_float(dtype) else ml_dtypes.iinfo(dtype)
    x = ops.Clip()(x if x.dtype == FLOAT64 else ops.cast(x, FLOAT32), float(limits.min), float(limits.max))
    return ops.cast(x if is_float(dtype) else ops.cast(x, INT32), dtype)


class LinearQuantization(Op, abstract=True):
    """Inputs: `x`, the scale, and perhaps the number that stands for zero. The output has `dtype`.

    There is one scale in all, one for each index on `axis`, or one for each `block_size` indices there.
    """

    dtype: DType
    axis: int = 1
    block_size: int = 0
    is_foldable = False  # weights stay small

    def spread(self, parameter: Value, x: Value) -> Value:
        if parameter.size == 1:
            return ops.reshape(parameter, [])
        if self.block_size:
            return ops.Gather(axis=self.axis)(parameter, ops.arange(ops.dim(x, self.axis)) / self.block_size)
        if x.rank == 1:
            return parameter
        return ops.expand_dims(parameter, *range(1, x.rank - normalize_axis(self.axis, x.rank)))


class Quantize(LinearQuantization):
    """Without `saturate`, a narrow float overflows as in a cast. The division has the scale's dtype."""

    saturate: bool = True

    def expand(self, x: Value, scale: Value, zero: Value | None = None) -> Value:
        scaled = ops.cast(ops.cast(x, scale.dtype) / self.spread(scale, x), FLOAT32)
        scaled = scaled if is_float(self.dtype) else ops.Round()(scaled)
        if zero is not None:
            scaled += self.spread(ops.cast(widened(zero), FLOAT32), x)
        overflows = is_float(self.dtype) and not self.saturate
        return ops.cast(scaled, self.dtype) if overflows else saturated(scaled, self.dtype)


class Dequantize(LinearQuantization):
    def expand(self, x: Value, scale: Value, zero: Value | None = None) -> Value:
        steps = widened(x) if zero is None else widened(x) - self.spread(widened(zero), x)
        wide = FLOAT64 if self.dtype == FLOAT64 else FLOAT32
        return ops.cast(ops.cast(steps, wide) * self.spread(ops.cast(scale, wide), x), self.dtype)


class FakeQuantize(Elementwise):
    """`x` rounded to evenly spaced levels from `low` to `high`, which are first moved so that zero is a level.

    The gradient passes straight through to `x`, or to the bound that `x` is beyond. An empty range gives zeros.
    """

    num_bits: int = 8
    narrow_range: bool = False  # one level fewer
    divides: bool = False  # by the step, instead of multiplying by its inverse: the two round differently

    def _grid(self, low: Value, high: Value) -> tuple[Value, Value, Value, Value]:
        """The first and the last level, the step between levels, and its inverse."""
        first, last = float(self.narrow_range), 2.0**self.num_bits - 1
        step = (high - low) / (last - first)
        place = ops.Clip()(first - low / step, first, last)
        zero = ops.Floor()(place)
        zero += ops.cast(place - zero >= 0.5, zero.dtype)
        return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)

    def expand(self, x: Value, low: Value, high: Value) -> Value:
        bottom, top, step, inverse = self._grid(low, high)
        offset = ops.Clip()(x, bottom, top) - bottom
        level = (offset / step if self.divides else offset * inverse) - ops.Floor()(0.5 - bottom * inverse)
        rounded, is_empty = ops.Floor()(level + 0.5) * step, ops.Equal()(low, 0) & ops.Equal()(high, 0)
        return rounded if is_empty.is_constant and not is_empty.constant.any() else ops.Where()(is_empty, 0, rounded)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, low, high = node.inputs
        bottom, top, *_ = self._grid(low, high)  # NaN for an empty range, so that nothing is beyond them
        below, above = x < bottom, x > top
        return [
            lambda: ops.Where()(below | above, 0, grad),
            lambda: ops.Where()(below, grad, 0),
            lambda: ops.Where()(above, grad, 0),
        ]


class StraightThrough(Elementwise):
    """The first input, whose gradient goes to the second instead."""

    def expand(self, result: Value, stand_in: Value) -> Value:
        return result

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [None, grad]


def symmetric_step(low: Value, high: Value, first: Value, last: Value) -> tuple[Value, Value, Value, Value]:
    """The finest grid around zero whose levels, numbered `first` to `last`, cover `low` to `high`.

    Returns its step, the step's inverse, and its two ends.
    """
    largest = float(ml_dtypes.finfo(low.dtype).max)
    from_low = ops.Where()(first * low > 0, first / low, largest)
    from_high = ops.Where()(last * high > 0, last / high, largest)
    low_decides = from_low < from_high
    step = ops.Where()(low_decides, low / first, high / last)
    ends = ops.Where()(low_decides, low, first * step), ops.Where()(low_decides, last * step, high)
    return step, ops.Minimum()(from_low, from_high), *ends
