"""Roots, exponentials and the other smooth functions that most families are built from."""

from __future__ import annotations

from math import pi, sqrt

import numpy as np

from graphport import ops
from graphport.ir import Array, Gradients, Node, Value
from graphport.ops.families import Elementwise, Ufunc


class Sqrt(Ufunc):
    ufunc = np.sqrt

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.times_slope(grad, 0.5 / node.output)]


class Rsqrt(Elementwise):
    def expand(self, x: Value) -> Value:
        return ops.Reciprocal()(Sqrt()(x))

    def compute(self, x: Array) -> Array:
        return 1 / np.sqrt(x)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.times_slope(grad, node.output * node.output * node.output * -0.5)]


class Exp(Ufunc):
    ufunc = np.exp

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * node.output]


class Log(Ufunc):
    ufunc = np.log

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad / node.inputs[0]]


class Sin(Ufunc):
    ufunc = np.sin

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Cos()(node.inputs[0])]


class Cos(Ufunc):
    ufunc = np.cos

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [-grad * Sin()(node.inputs[0])]


class Tanh(Ufunc):
    ufunc = np.tanh

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * (1 - node.output * node.output)]


class Sigmoid(Elementwise):
    def expand(self, x: Value) -> Value:
        return 1 / (1 + Exp()(-x))

    def compute(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * node.output * (1 - node.output)]


class Erf(Elementwise):
    def compute(self, x: Array) -> Array:
        from scipy.special import erf

        return erf(x)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        return [grad * (Exp()(-(x * x)) * (2 / sqrt(pi)))]


class Relu(Elementwise):
    def expand(self, x: Value) -> Value:
        return ops.Maximum()(x, 0)

    def compute(self, x: Array) -> Array:
        return np.maximum(x, x.dtype.type(0))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.masked(grad, node.output > 0)]
