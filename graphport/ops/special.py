"""Logarithms and exponentials that stay exact near zero, and the error function's relatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, wraps
from math import factorial, pi, sqrt
from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, DType, Gradients, Node, Value
from graphport.ops.families import Elementwise, Ufunc

Expansion = Callable[..., Value]


def at_least(dtype: DType) -> Callable[[Expansion], Expansion]:
    """For an expansion that would lose too many digits in floats narrower than `dtype`."""

    def decorate(expand: Expansion) -> Expansion:
        @wraps(expand)
        def widened(op: Any, *inputs: Value) -> Value:
            if inputs[0].dtype.itemsize >= dtype.itemsize:
                return expand(op, *inputs)
            return ops.cast(expand(op, *[ops.cast(value, dtype) for value in inputs]), inputs[0].dtype)

        return widened

    return decorate


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


class Log1p(Ufunc):
    ufunc = np.log1p

    @at_least(FLOAT32)
    def expand(self, x: Value) -> Value:
        """The logarithm is corrected by how much of `x` was rounded away in 1 + x."""
        total = x + 1
        kept, log = total - 1, ops.Log()(total)
        return ops.Where()(ops.Equal()(kept, 0), x, ops.Where()(ops.Equal()(kept, x), log, log * (x / kept)))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / (node.inputs[0] + 1)]


class Expm1(Ufunc):
    ufunc = np.expm1

    @at_least(FLOAT32)
    def expand(self, x: Value) -> Value:
        power = ops.Exp()(x)
        return ops.Where()(abs(x) < 1, ops.Tanh()(x * 0.5) * (power + 1), power - 1)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * ops.Exp()(node.inputs[0])]


class ScipyFunction(Elementwise, abstract=True):
    """Runs as the function of scipy.special that has the op's name."""

    def compute(self, *arrays: Any) -> Any:
        from scipy import special

        return getattr(special, self.name)(*arrays)


@cache
def _scaled_erfc_fit(degree: int) -> list[float]:
    """exp(z²) erfc(z) (2 + z) is so smooth in u = (2 - z) / (2 + z) that one polynomial covers every z >= 0."""
    from scipy.special import erfcx

    series = np.polynomial.chebyshev.chebinterpolate(lambda u: erfcx(4 / (1 + u) - 2) * 4 / (1 + u), degree)
    return list(np.polynomial.chebyshev.cheb2poly(series).tolist())


class Erfc(ScipyFunction):
    @at_least(FLOAT32)
    def expand(self, x: Value) -> Value:
        """Unlike 1 - erf(x), this keeps its digits in the tail."""
        inverse = 1 / (abs(x) + 2)
        fit = _scaled_erfc_fit(24 if x.dtype == FLOAT64 else 10)
        tail = polynomial(inverse * 4 - 1, fit) * inverse * ops.Exp()(-(x * x))
        return ops.Where()(x < 0, 2 - tail, tail)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return ops.Erf().gradient(node, -grad)


def erf_by_series(x: Value) -> Value:
    """To the precision of float64, for a target that has no such kernel."""
    taylor = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(10)]
    return ops.Where()(abs(x) < 0.25, x * polynomial(x * x, taylor), 1 - Erfc()(x))


class Erfinv(ScipyFunction):
    @at_least(FLOAT64)
    def expand(self, x: Value) -> Value:
        """Winitzki's estimate, which is good to three digits, and then two steps of Halley's method."""
        size = abs(x)
        log = Log1p()(-(size * size))
        middle = log * 0.5 + 2 / (pi * 0.147)
        y = ops.Where()(size < 0.01, size, ops.Sqrt()(ops.Sqrt()(middle * middle - log / 0.147) - middle))
        for _ in range(2):
            excess = ops.Where()(size < 0.5, ops.Erf()(y) - size, (1 - size) - Erfc()(y))
            step = excess * ops.Exp()(y * y) * (sqrt(pi) / 2)
            y = y - step / (y * step + 1)
        return ops.Sign()(x) * ops.Where()(ops.Equal()(size, 1), np.inf, y)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * ops.Exp()(node.output * node.output) * (sqrt(pi) / 2)]
