"""Random draws. The first input of each op is the shape, unless it says otherwise."""

from __future__ import annotations

from collections.abc import Callable
from math import erf, sqrt
from typing import Any

import ml_dtypes
import numpy as np

from graphport import ops
from graphport.ir import (
    FLOAT32,
    FLOAT64,
    INT64,
    Array,
    DType,
    Gradients,
    Node,
    Op,
    TensorType,
    Value,
)
from graphport.ops.gamma import IgammaSlope, Lgamma
from graphport.ops.sorting import TopK
from graphport.ops.special import Erfinv


class Random(Op, abstract=True):
    """`seeds` make an exported model repeat its draws from session to session. The NumPy engine does not use them."""

    dtype: DType = FLOAT32
    seeds: tuple[int, ...] = ()
    is_random = True
    is_differentiable = False

    def source(self, kind: type[Random], shape: Any, stream: int = 0) -> Value:
        """A float64 draw for an expansion, which gives each of its draws another `stream`."""
        return kind(dtype=FLOAT64, seeds=self.seeds and (*self.seeds, stream))(shape)


class PrimitiveRandom(Random, abstract=True):
    def infer(self, shape: Value) -> TensorType:
        return TensorType(self.dtype, None if shape.size is None else ops.sizes_in(shape))


class RandomUniform(PrimitiveRandom):
    """From 0 up to, but without, 1."""

    def compute(self, shape: Array) -> Array:
        steps = 2 ** ml_dtypes.finfo(self.dtype).nmant  # so that nothing is rounded up to 1
        return np.asarray(np.random.default_rng().integers(steps, size=shape.tolist()) / steps)


class RandomNormal(PrimitiveRandom):
    def compute(self, shape: Array) -> Array:
        return np.asarray(np.random.default_rng().standard_normal(shape.tolist()))


class TruncatedNormal(Random):
    """Within two standard deviations."""

    def expand(self, shape: Value) -> Value:
        return ops.cast(Erfinv()((self.source(RandomUniform, shape) * 2 - 1) * erf(sqrt(2))) * sqrt(2), self.dtype)


class RandomInteger(Random):
    """From `low` up to, but without, `high`."""

    def expand(self, shape: Value, low: Value, high: Value) -> Value:
        upper, lower = (ops.cast(self.source(RandomUniform, shape, n) * 2.0**32, np.uint64) for n in range(2))
        span = ops.cast(ops.cast(high, INT64) - ops.cast(low, INT64), np.uint64)
        return low + ops.cast((upper * 2**32 + lower) % span, low.dtype)


def _until_accepted(shape: Value, propose: Callable[[], tuple[Value, Value]]) -> Value:
    """Rejection sampling. `propose` gives candidates, and which of them are rejected."""

    def attempt(step: Value, kept: Value, is_open: Value) -> list[Value]:
        candidate, is_rejected = propose()
        return [ops.AnyOf()(is_open & is_rejected), ops.Where()(is_open, candidate, kept), is_open & is_rejected]

    return ops.loop(attempt, [ops.full(shape, 0, FLOAT64), ops.full(shape, True)])[0]


class RandomGamma(Random):
    """The output's shape is `shape` and then that of `alpha`."""

    is_differentiable = True

    def expand(self, shape: Value, alpha: Value) -> Value:
        """Marsaglia and Tsang's method for alpha + 1, and a factor that takes the 1 away again."""
        shape, wide = ops.vector([shape, ops.shape_of(alpha)]), ops.cast(alpha, FLOAT64)
        mode = wide + 2 / 3

        def propose() -> tuple[Value, Value]:
            normal = self.source(RandomNormal, shape, 0)
            cube = (normal / ops.Sqrt()(mode * 9) + 1) ** 3
            bound = normal * normal * 0.5 + mode * (1 - cube + ops.Log()(cube))
            return mode * cube, (cube <= 0) | (ops.Log()(self.source(RandomUniform, shape, 1)) > bound)

        draw = _until_accepted(shape, propose) * self.source(RandomUniform, shape, 2) ** (1 / wide)
        return ops.cast(draw, alpha.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """How the draw moves with `alpha` while its quantile stays."""
        alpha, x = node.inputs[1], node.output
        density = ops.Exp()((alpha - 1) * ops.Log()(x) - x - Lgamma()(alpha))
        return [None, ops.unbroadcast(-grad * IgammaSlope()(alpha, x) / density, alpha)]


class RandomPoisson(Random):
    """The output's shape is `shape` and then that of `rate`."""

    def expand(self, shape: Value, rate: Value) -> Value:
        shape, rate = ops.vector([shape, ops.shape_of(rate)]), ops.cast(rate, FLOAT64)
        rare, frequent = (
            self._count_events(shape, ops.Minimum()(rate, 10)),
            self._reject(shape, ops.Maximum()(rate, 10)),
        )
        return ops.cast(ops.Where()(rate < 10, rare, frequent), self.dtype)

    def _count_events(self, shape: Value, rate: Value) -> Value:
        def wait(step: Value, count: Value, time: Value) -> list[Value]:
            time -= ops.Log()(self.source(RandomUniform, shape, 0))
            return [ops.AnyOf()(time < rate), count + ops.cast(time < rate, FLOAT64), time]

        return ops.loop(wait, [ops.full(shape, 0, FLOAT64)] * 2)[0]

    def _reject(self, shape: Value, rate: Value) -> Value:
        """Hörmann's transformed rejection, for a rate of at least 10."""
        b = ops.Sqrt()(rate) * 2.53 + 0.931
        a = b * 0.02483 - 0.059

        def propose() -> tuple[Value, Value]:
            u = self.source(RandomUniform, shape, 1) - 0.5
            margin = 0.5 - abs(u)
            count = ops.Floor()((a * 2 / margin + b) * u + rate + 0.43)
            height = self.source(RandomUniform, shape, 2) * (1.1328 / (b - 3.4) + 1.1239) / (a / (margin * margin) + b)
            return count, (count < 0) | (ops.Log()(height) > count * ops.Log()(rate) - rate - Lgamma()(count + 1))

        return _until_accepted(shape, propose)


class Categorical(Random):
    """Inputs: rows of logits, and how many classes to draw for each. A logit that is not finite is never drawn."""

    dtype: DType = INT64

    def expand(self, logits: Value, count: Value) -> Value:
        logits = ops.cast(logits, FLOAT64)
        logits = ops.Where()(ops.IsFinite()(logits), logits, -np.inf)
        totals = ops.CumSum(axis=1)(ops.Exp()(logits - ops.Max(axes=(1,), keep_dims=True)(logits)))
        marks = self.source(RandomUniform, [ops.dim(logits, 0), count]) * totals[:, -1:]
        return ops.cast(ops.Sum(axes=(2,))(ops.cast(~(totals[:, None] > marks[..., None]), FLOAT64)), self.dtype)


def shuffle(x: Value, seeds: tuple[int, ...] = ()) -> Value:
    """`x` with its rows in a random order."""
    if x.has_rank and x.rank == 0:
        return x
    count = ops.dim(x, 0)
    return ops.Gather()(x, TopK().apply(RandomUniform(dtype=FLOAT64, seeds=seeds)([count]), count)[1])
