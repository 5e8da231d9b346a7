"""Normalization. Narrow floats are widened for the statistics."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64_MAX, Op, TensorType, Value, normalize_axis
from graphport.ir.types import NARROW_FLOATS
from graphport.ops.families import unrolled
from graphport.ops.window import per_channel, sizes_of


def widened(x: Value) -> Value:
    return ops.cast(x, FLOAT32) if x.dtype in NARROW_FLOATS else x


def moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, `x` less the mean, and the variance. The axes are kept."""
    average = ops.Mean(axes=tuple(axes), keep_dims=True)
    mean = average(x)
    centered = x - mean
    return mean, centered, average(centered * centered)


def standardize(x: Value, axes: Sequence[int], epsilon: float) -> Value:
    _, centered, variance = moments(widened(x), axes)
    return ops.cast(centered * ops.Rsqrt()(variance + epsilon), x.dtype)


def lp_norm(x: Value, axes: Sequence[int], power: int) -> Value:
    """The axes are kept."""
    total = ops.Sum(axes=tuple(axes), keep_dims=True)
    if power == 2:
        return ops.Sqrt()(total(x * x))
    return total(abs(x)) if power == 1 else total(abs(x) ** power) ** (1 / power)


def scale_channels(x: Value, scale: Value, bias: Value) -> Value:
    return x * per_channel(scale, x) + per_channel(bias, x)


def batch_norm_terms(scale: Value, bias: Value, mean: Value, variance: Value, epsilon: float) -> tuple[Value, Value]:
    """The factor and the shift that a batch norm comes to."""
    factor = scale * ops.Rsqrt()(variance + epsilon)
    return factor, bias - mean * factor


class Normalization(Op, abstract=True):
    """`epsilon` is added to the variance."""

    epsilon: float = 1e-5

    def infer(self, x: Value, *parameters: Value) -> TensorType:
        return TensorType(x.dtype, x.tensor_type.shape)


class BatchNorm(Normalization):
    """With given statistics. Inputs: `x`, then scale, bias, mean and variance, each a vector along axis 1."""

    def expand(self, x: Value, *parameters: Value) -> Value:
        wide = widened(x)
        scale, bias, mean, variance = (ops.cast(vector, wide.dtype) for vector in parameters)
        return ops.cast(scale_channels(wide, *batch_norm_terms(scale, bias, mean, variance, self.epsilon)), x.dtype)


class TrailingNormalization(Normalization, abstract=True):
    """Over the axes from `axis` on. The other inputs are broadcast to `x`."""

    axis: int = -1

    def axes(self, x: Value) -> tuple[int, ...]:
        return tuple(
            range(normalize_axis(self.axis, x.rank), x.rank) if x.has_rank or self.axis >= 0 else range(self.axis, 0)
        )


class LayerNorm(TrailingNormalization):
    def expand(self, x: Value, scale: Value, bias: Value) -> Value:
        return standardize(x, self.axes(x), self.epsilon) * scale + bias


class RmsNorm(TrailingNormalization):
    def expand(self, x: Value, scale: Value) -> Value:
        wide = widened(x)
        power = ops.Mean(axes=self.axes(x), keep_dims=True)(wide * wide)
        return ops.cast(wide * ops.Rsqrt()(power + self.epsilon), x.dtype) * scale


class GroupNorm(Normalization):
    """Over each group of channels, in each image. Scale and bias are vectors along axis 1."""

    groups: int

    def infer(self, x: Value, *parameters: Value) -> TensorType:
        if self.groups < 1 or (x.has_rank and isinstance(x.shape[1], int) and x.shape[1] % self.groups):
            raise GraphportError(f"the channels of {x.type} do not make {self.groups} groups")
        return super().infer(x)

    def grouped(self, x: Value) -> Value:
        """`x` as [batch, groups, the rest]."""
        batch, channels, *sizes = sizes_of(x)
        return ops.reshape(x, [batch, self.groups, prod(sizes, start=channels // self.groups)])

    def expand(self, x: Value, scale: Value, bias: Value) -> Value:
        if x.shape[1] == self.groups:
            return scale_channels(standardize(x, range(2, x.rank), self.epsilon), scale, bias)
        return scale_channels(ops.reshape_like(standardize(self.grouped(x), [2], self.epsilon), x), scale, bias)


class LocalResponseNorm(Op):
    """`x / (bias + alpha * total) ** beta`. `total` sums the squares from `before` channels back to `after` ahead."""

    before: int
    after: int
    bias: float
    alpha: float
    beta: float

    def infer(self, x: Value) -> TensorType:
        return TensorType(x.dtype, x.tensor_type.shape)

    def expand(self, x: Value) -> Value:
        wide, channels, rest = widened(x), ops.dim(x, 1), [0] * (x.rank - 2)
        reach = max(x.shape[1] - 1, 0) if isinstance(x.shape[1], int) else INT64_MAX  # beyond it lie only zeros
        before, after = min(self.before, reach), min(self.after, reach)
        squares = ops.pad(wide * wide, [before, *rest], [after, *rest])
        total = ops.add_all(*[squares[:, start : start + channels] for start in unrolled(before + after + 1)])
        return ops.cast(wide * ops.reshape_like(total * self.alpha + self.bias, x) ** -self.beta, x.dtype)
