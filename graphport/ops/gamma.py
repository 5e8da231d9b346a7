"""The gamma function's relatives. Each is worked out in float64, by a series or a continued fraction."""

from __future__ import annotations

from collections.abc import Callable
from math import factorial, log, pi

import numpy as np

from graphport import ops
from graphport.ir import FLOAT64, Gradients, Node, Value
from graphport.ops.families import Elementwise
from graphport.ops.guarded import Xlog1py, Xlogy
from graphport.ops.special import Log1p, at_least, polynomial
from graphport.ops.trigonometry import Tan

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_FAR = 12  # from here on, the asymptotic series are as exact as float64
_NEGLIGIBLE = 1e-14


def _is_whole(x: Value) -> Value:
    return ops.Equal()(x, ops.Floor()(x))


def _cases(*pairs: tuple[Value, Value | float], otherwise: Value) -> Value:
    """The value of the first pair whose condition holds."""
    for condition, value in reversed(pairs):
        otherwise = ops.Where()(condition, value, otherwise)
    return otherwise


def _reflected_and_far(x: Value) -> tuple[Value, Value]:
    """Where the asymptotic series is taken, and on a last axis, the steps that lead there from x or from 1 - x."""
    start = ops.Where()(x < 0, 1 - x, x)
    return start + _FAR, ops.expand_dims(start, -1) + np.arange(_FAR)


class Lgamma(Elementwise):
    """The logarithm of the gamma function's absolute value."""

    @at_least(FLOAT64)
    def expand(self, x: Value) -> Value:
        far, steps = _reflected_and_far(x)
        series = polynomial(1 / (far * far), [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / far
        stirling = (far - 0.5) * ops.Log()(far) - far + log(2 * pi) / 2 + series
        direct = stirling - ops.Sum(axes=(-1,))(ops.Log()(steps))
        reflected = log(pi) - ops.Log()(abs(ops.Sin()((x - ops.Round()(x)) * pi))) - direct
        is_root = ops.Equal()(x, 1) | ops.Equal()(x, 2)
        return _cases((ops.IsInf()(x), np.inf), (x < 0, reflected), (is_root, 0), otherwise=direct)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Digamma()(node.inputs[0])]


class Digamma(Elementwise):
    @at_least(FLOAT64)
    def expand(self, x: Value) -> Value:
        far, steps = _reflected_and_far(x)
        series = polynomial(1 / (far * far), [0, *[b / n for n, b in _BERNOULLI.items()]])
        direct = ops.Log()(far) - 0.5 / far - series - ops.Sum(axes=(-1,))(1 / steps)
        reflected = ops.Where()(_is_whole(x), np.nan, direct - pi / Tan()((x - ops.Round()(x)) * pi))
        return ops.Where()(x < 0, reflected, direct)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Zeta()(2, node.inputs[0])]


class Polygamma(Elementwise):
    """The derivative of order `n` of Digamma."""

    @at_least(FLOAT64)
    def expand(self, n: Value, x: Value) -> Value:
        higher = (n % 2 * 2 - 1) * ops.Exp()(Lgamma()(n + 1)) * Zeta()(n + 1, x)
        digamma = ops.Where()(ops.Equal()(x, 0), np.nan, Digamma()(x))
        return _cases(((n < 0) | ~_is_whole(n), np.nan), (n < 1, digamma), otherwise=higher)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        n, x = node.inputs
        return [None, lambda: grad * self(n + 1, x)]


class Zeta(Elementwise):
    """Hurwitz's: the sum of (q + k) ** -s over k >= 0. Only `q` has a gradient."""

    @at_least(FLOAT64)
    def expand(self, s: Value, q: Value) -> Value:
        """The first terms one by one, and the rest by the Euler-Maclaurin formula."""
        is_pole = (q <= 0) & _is_whole(q)
        start = ops.Where()(is_pole, 1, q)

        def add_term(step: Value, total: Value, base: Value) -> list[Value]:
            return [(step < _FAR) | ops.AnyOf()(base < _FAR), total + base**-s, base + 1]

        total, far = ops.loop(add_term, [ops.zeros_like(s + q), start])
        power = far**-s
        total += far ** (1 - s) / (s - 1) + power * 0.5
        derivative = power * s / far
        for n, bernoulli in _BERNOULLI.items():
            total += ops.Where()(ops.Equal()(power, 0), 0, derivative * (bernoulli / factorial(n)))
            derivative *= (s + (n - 1)) * (s + n) / (far * far)
        return _cases(
            (ops.Equal()(s, 1) | (is_pole & (s > 1) & _is_whole(s * 0.5)), np.inf),
            ((s < 1) | is_pole | ((q < 0) & ~_is_whole(s)), np.nan),
            otherwise=total,
        )

    def gradient(self, node: Node, grad: Value) -> Gradients:
        s, q = node.inputs
        return [None, lambda: -grad * s * self(s + 1, q)]


def _continued_fraction(first: Value, level: Callable[[Value], tuple[Value, Value | float]]) -> Value:
    """first + a1 / (b1 + a2 / (b2 + ...)), where `level(n)` gives an and bn. This is Lentz's method."""

    def deepen(step: Value, value: Value, upper: Value, lower: Value) -> list[Value]:
        a, b = level(ops.cast(step + 1, FLOAT64))
        upper, lower = a / upper + b, 1 / (a * lower + b)
        change = upper * lower
        return [ops.AnyOf()(abs(change - 1) > _NEGLIGIBLE), value * change, upper, lower]

    return ops.loop(deepen, [first, first, ops.zeros_like(first)], limit=10**6)[0]


def _incomplete_gammas(a: Value, x: Value) -> tuple[Value, Value]:
    """The lower and the upper one. Whichever is the smaller is worked out directly."""
    is_inside = (a > 0) & (x > 0) & ops.IsFinite()(a + x)
    is_low = (x < a + 1) | ops.IsInf()(a)
    # An element gets an easy argument in the method that is not meant for it.
    shape = ops.Where()(is_inside, a, 1)
    low, high = ops.Where()(is_inside & is_low, x, 0), ops.Where()(is_inside & ~is_low, x, shape * 2 + 50)

    def add_term(step: Value, total: Value, term: Value) -> list[Value]:
        term = term * low / (shape + ops.cast(step + 1, FLOAT64))
        return [ops.AnyOf()(term > total * np.finfo(FLOAT64).eps), total + term, term]

    series = ops.loop(add_term, [1 / shape, 1 / shape])[0]
    first = high + 1 - shape
    fraction = _continued_fraction(first, lambda n: (n * (shape - n), first + n * 2))
    weight = ops.Exp()(shape * ops.Log()(x) - x - Lgamma()(shape))
    direct = ops.Where()(is_inside, weight * ops.Where()(is_low, series, 1 / fraction), 0)
    direct = ops.Where()((a > 0) & (x >= 0), direct, np.nan)
    is_low = is_low & (x < np.inf)
    return ops.Where()(is_low, direct, 1 - direct), ops.Where()(is_low, 1 - direct, direct)


class Igamma(Elementwise):
    """The regularized lower incomplete gamma function of `a` and `x`."""

    @at_least(FLOAT64)
    def expand(self, a: Value, x: Value) -> Value:
        return ops.Where()(ops.Equal()(x, 0) | ops.Equal()(ops.Minimum()(a, x), np.inf), 0, _incomplete_gammas(a, x)[0])

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, x = node.inputs
        return [lambda: grad * IgammaSlope()(a, x), lambda: grad * ops.Exp()(Xlogy()(a - 1, x) - x - Lgamma()(a))]


class Igammac(Elementwise):
    """One minus Igamma."""

    @at_least(FLOAT64)
    def expand(self, a: Value, x: Value) -> Value:
        return _incomplete_gammas(a, x)[1]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return Igamma().gradient(node, -grad)


class IgammaSlope(Elementwise):
    """The derivative of Igamma with respect to `a`."""

    @at_least(FLOAT64)
    def expand(self, a: Value, x: Value) -> Value:
        """Igamma's power series, differentiated term by term."""
        is_flat = ops.Equal()(x, 0) | (x > a + ops.Sqrt()(a) * 12 + 50)
        x = ops.Where()(is_flat, a, x)
        log_x = ops.Log()(x)

        def add_term(step: Value, total: Value, log_term: Value, digamma: Value) -> list[Value]:
            order = a + ops.cast(step + 1, FLOAT64)
            total += ops.Exp()(log_term) * (log_x - digamma)
            go = ops.AnyOf()(~is_flat & (a > 0) & ((order < x) | (log_term > -45)))
            return [go, total, log_term + log_x - ops.Log()(order), digamma + 1 / order]

        total = ops.loop(add_term, [ops.zeros_like(x), a * log_x - x - Lgamma()(a + 1), Digamma()(a + 1)])[0]
        return _cases((is_flat, 0), (a > 0, total), otherwise=total * np.nan)


def _log_beta(a: Value, b: Value) -> Value:
    return Lgamma()(a) + Lgamma()(b) - Lgamma()(a + b)


class Betainc(Elementwise):
    """The regularized incomplete beta function of `a`, `b` and `x`. Only `x` has a gradient."""

    @at_least(FLOAT64)
    def expand(self, a: Value, b: Value, x: Value) -> Value:
        # The fraction converges fast below the mean, and the function is symmetric.
        is_high = x > (a + 1) / (a + b + 2)
        is_valid = (a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1)
        p, q = ops.Where()(is_high, b, a), ops.Where()(is_high, a, b)
        y = ops.Where()(is_valid, ops.Where()(is_high, 1 - x, x), 0)

        def level(n: Value) -> tuple[Value, float]:
            half = ops.Floor()(n * 0.5)
            top = ops.Where()(n > half * 2, -(p + half) * (p + q + half), half * (q - half))
            return top * y / ((p + n - 1) * (p + n)), 1.0

        weight = ops.Exp()(p * ops.Log()(y) + q * Log1p()(-y) - _log_beta(p, q)) / p
        direct = weight / _continued_fraction(ops.ones_like(y), level)
        return _cases(
            (~is_valid, np.nan),
            (ops.Equal()(a, 0), 1),
            (ops.Equal()(b, 0), 0),
            otherwise=ops.Where()(is_high, 1 - direct, direct),
        )

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b, x = node.inputs
        return [None, None, lambda: grad * ops.Exp()(Xlogy()(a - 1, x) + Xlog1py()(b - 1, -x) - _log_beta(a, b))]
