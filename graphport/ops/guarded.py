"""Products and quotients that are zero when one input is, whatever the other holds."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Gradients, Node, Value
from graphport.ops.families import Elementwise
from graphport.ops.special import Log1p


def _zero_with(guard: Value, result: Value) -> Value:
    return ops.Where()(ops.Equal()(guard, 0), 0, result)


class DivNoNan(Elementwise):
    def expand(self, a: Value, b: Value) -> Value:
        return _zero_with(b, a / b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        b = node.inputs[1]
        return [lambda: self(grad, b), lambda: -grad * self(node.output, b)]


class MulNoNan(Elementwise):
    def expand(self, a: Value, b: Value) -> Value:
        return _zero_with(b, a * b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        return [lambda: self(grad, b), lambda: self(a, grad)]


class Xdivy(Elementwise):
    def expand(self, x: Value, y: Value) -> Value:
        return _zero_with(x, x / y)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, y = node.inputs
        return [lambda: grad * self(ops.cast(ops.NotEqual()(x, 0), x.dtype), y), lambda: -grad * self(x, y * y)]


class Xlogy(Elementwise):
    def expand(self, x: Value, y: Value) -> Value:
        return _zero_with(x, x * ops.Log()(y))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, y = node.inputs
        return [lambda: grad * ops.Log()(y), lambda: grad * Xdivy()(x, y)]


class Xlog1py(Elementwise):
    def expand(self, x: Value, y: Value) -> Value:
        return _zero_with(x, x * Log1p()(y))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, y = node.inputs
        return [lambda: grad * Log1p()(y), lambda: grad * Xdivy()(x, y + 1)]
