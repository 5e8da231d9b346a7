"""Activation functions. Relu, Sigmoid and Tanh are in the vocabulary."""

from __future__ import annotations

from math import pi, sqrt

import numpy as np

from graphport import ops
from graphport.ir import FLOAT64, Array, Gradients, Node, Value, is_integer
from graphport.ops.families import Elementwise
from graphport.ops.special import Expm1, Log1p

_GELU_CUBIC, _GELU_SLOPE = 0.044715, sqrt(2 / pi)


class Gelu(Elementwise):
    """`x` times the normal distribution function at `x`, or with `approximate`, times a tanh that is close to it."""

    approximate: bool = False

    def _doubled_gate(self, x: Value) -> Value:
        if self.approximate:
            return ops.Tanh()((x * _GELU_SLOPE) * (x * _GELU_CUBIC * x + 1)) + 1
        return ops.Erf()(x / sqrt(2)) + 1

    def expand(self, x: Value) -> Value:
        """Runtimes recognise these ops in this order, and fuse them."""
        gate = self._doubled_gate(x)
        return x * 0.5 * gate

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        gate = self._doubled_gate(x)
        if self.approximate:
            density = gate * (2 - gate) * (x * x * (1.5 * _GELU_CUBIC * _GELU_SLOPE) + 0.5 * _GELU_SLOPE)
        else:
            density = ops.Exp()(x * x * -0.5) * (1 / sqrt(2 * pi))
        return [grad * (gate * 0.5 + x * density)]


class Swish(Elementwise):
    """x * sigmoid(alpha * x)."""

    alpha: float = 1.0

    def _scaled(self, x: Value) -> Value:
        return x if self.alpha == 1 else x * self.alpha

    def expand(self, x: Value) -> Value:
        return x * ops.Sigmoid()(self._scaled(x))

    def compute(self, x: Array) -> Array:
        return x / (1 + np.exp(x * -self.alpha))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        gate = ops.Sigmoid()(self._scaled(node.inputs[0]))
        return [grad * (gate + self._scaled(node.output) * (1 - gate))]


class HardSigmoid(Elementwise):
    """alpha * x + beta, limited to [0, 1]."""

    alpha: float = 0.2
    beta: float = 0.5

    def expand(self, x: Value) -> Value:
        return ops.Clip()(x * self.alpha + self.beta, 0, 1)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.masked(grad * self.alpha, (node.output > 0) & (node.output < 1))]


class HardSwish(Elementwise):
    """x * relu6(x + 3) / 6."""

    def expand(self, x: Value) -> Value:
        return x * HardSigmoid(alpha=1 / 6)(x)


class Relu6(Elementwise):
    def expand(self, x: Value) -> Value:
        return ops.Clip()(x, 0, 6)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.masked(grad, (node.output > 0) & (node.output < 6))]


class LeakyRelu(Elementwise):
    alpha: float = 0.2

    def expand(self, x: Value) -> Value:
        return ops.Where()(x > 0, x, x * self.alpha)

    def compute(self, x: Array) -> Array:
        return np.maximum(x, x * self.alpha) if 0 < self.alpha <= 1 else np.where(x > 0, x, x * self.alpha)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.Where()(node.inputs[0] > 0, grad, grad * self.alpha)]


class PRelu(Elementwise):
    """A leaky relu whose slope is the second input."""

    name = "prelu"

    def expand(self, x: Value, slope: Value) -> Value:
        return ops.Where()(x > 0, x, x * slope)


def _exponential_below_zero(x: Value, scale: float, width: float = 1.0) -> Value:
    """The exponential sees no positive number, so neither it nor its gradient overflows."""
    below = ops.Minimum()(x, 0)
    curve = Expm1()(below if width == 1 else below / width)
    return ops.Where()(x < 0, curve if scale == 1 else curve * scale, x)


class Elu(Elementwise):
    alpha: float = 1.0

    def expand(self, x: Value) -> Value:
        return _exponential_below_zero(x, self.alpha)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.Where()(node.inputs[0] < 0, grad * (node.output + self.alpha), grad)]


class Selu(Elementwise):
    """`gamma` times an Elu."""

    alpha: float = 1.6732632423543772
    gamma: float = 1.0507009873554805

    def expand(self, x: Value) -> Value:
        return Elu(alpha=self.alpha)(x) * self.gamma

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * ops.Where()(node.inputs[0] < 0, node.output + self.alpha * self.gamma, self.gamma)]


class Celu(Elementwise):
    alpha: float = 1.0

    def expand(self, x: Value) -> Value:
        return _exponential_below_zero(x, self.alpha, self.alpha)


class Softplus(Elementwise):
    def expand(self, x: Value) -> Value:
        return ops.Relu()(x) + Log1p()(ops.Exp()(-abs(x)))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * ops.Sigmoid()(node.inputs[0])]


class Softsign(Elementwise):
    def expand(self, x: Value) -> Value:
        return x / (abs(x) + 1)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / ops.Square()(abs(node.inputs[0]) + 1)]


class Mish(Elementwise):
    def expand(self, x: Value) -> Value:
        return x * ops.Tanh()(Softplus()(x))


class ThresholdedRelu(Elementwise):
    alpha: float = 1.0

    def expand(self, x: Value) -> Value:
        return ops.Where()(x > self.alpha, x, 0)


class Shrink(Elementwise):
    """Zero within `threshold` of zero; anything else moves toward zero by `bias`."""

    threshold: float = 0.5
    bias: float = 0.0

    def expand(self, x: Value) -> Value:
        real = ops.cast(x, FLOAT64) if is_integer(x.dtype) else x
        above = ops.Where()(real > self.threshold, real - self.bias, 0)
        return ops.cast(ops.Where()(real < -self.threshold, real + self.bias, above), x.dtype)
