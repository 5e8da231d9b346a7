"""Circular and hyperbolic functions and their inverses. Sin, Cos and Tanh are in the vocabulary."""

from __future__ import annotations

from math import log, pi

import numpy as np

from graphport import ops
from graphport.ir import FLOAT32, Gradients, Node, Value
from graphport.ops.families import Ufunc
from graphport.ops.special import Expm1, Log1p, at_least

_HUGE = 1e9  # beyond this, x² ± 1 is x² even in float64


class Tan(Ufunc):
    ufunc = np.tan

    def expand(self, x: Value) -> Value:
        return ops.Sin()(x) / ops.Cos()(x)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * (node.output * node.output + 1)]


class Asin(Ufunc):
    ufunc = np.arcsin

    def expand(self, x: Value) -> Value:
        return Atan()(x / _other_leg(x))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / _other_leg(node.inputs[0])]


class Acos(Ufunc):
    ufunc = np.arccos

    def expand(self, x: Value) -> Value:
        return Atan()(ops.Sqrt()((1 - x) / (1 + x))) * 2

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [-grad / _other_leg(node.inputs[0])]


def _other_leg(x: Value) -> Value:
    return ops.Sqrt()((1 - x) * (1 + x))


class Atan(Ufunc):
    ufunc = np.arctan

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        return [grad / (x * x + 1)]


class Atan2(Ufunc):
    """The angle of the point (x, y); `y` is the first input."""

    ufunc = np.arctan2

    @at_least(FLOAT32)
    def expand(self, y: Value, x: Value) -> Value:
        rise, run = abs(y), abs(x)
        # The quotient of two zeros, or of two infinities, would be NaN.
        angle = Atan()(ops.Where()(ops.Equal()(rise, run), ops.Sign()(rise), rise / run))
        return ops.Where()(has_sign_bit(x), pi - angle, angle) * (1 - 2 * ops.cast(has_sign_bit(y), y.dtype))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        y, x = node.inputs
        scaled = grad / (x * x + y * y)
        return [lambda: scaled * x, lambda: -scaled * y]


def has_sign_bit(x: Value) -> Value:
    """Whether `x` is below zero or is negative zero."""
    return x + 1 / x < 0


class Sinh(Ufunc):
    ufunc = np.sinh

    def expand(self, x: Value) -> Value:
        return ops.Where()(abs(x) < 1, (Expm1()(x) - Expm1()(-x)) * 0.5, ops.Tanh()(x) * Cosh()(x))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Cosh()(node.inputs[0])]


class Cosh(Ufunc):
    ufunc = np.cosh

    def expand(self, x: Value) -> Value:
        return ops.Exp()(x - log(2)) + ops.Exp()(-x - log(2))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Sinh()(node.inputs[0])]


class Asinh(Ufunc):
    ufunc = np.arcsinh

    @at_least(FLOAT32)
    def expand(self, x: Value) -> Value:
        size, square = abs(x), x * x
        moderate = Log1p()(size + square / (ops.Sqrt()(square + 1) + 1))
        return ops.Sign()(x) * ops.Where()(size > _HUGE, ops.Log()(size) + log(2), moderate)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / Cosh()(node.output)]


class Acosh(Ufunc):
    ufunc = np.arccosh

    @at_least(FLOAT32)
    def expand(self, x: Value) -> Value:
        moderate = Log1p()(x - 1 + ops.Sqrt()(x - 1) * ops.Sqrt()(x + 1))
        return ops.Where()(x > _HUGE, ops.Log()(x) + log(2), moderate)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / Sinh()(node.output)]


class Atanh(Ufunc):
    ufunc = np.arctanh

    def expand(self, x: Value) -> Value:
        return (Log1p()(x) - Log1p()(-x)) * 0.5

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        return [grad / ((1 - x) * (1 + x))]
