"""Softmax and its relatives."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphport import ops
from graphport.ir import Array, Gradients, Node, Op, TensorType, Value, normalize_axis
from graphport.ops.norm import widened


class AlongAxis(Op, abstract=True):
    """Turns each row along `axis` into one of the same length."""

    axis: int = -1

    def infer(self, x: Value) -> TensorType:
        if x.has_rank:
            normalize_axis(self.axis, x.rank)
        return TensorType(x.dtype, x.tensor_type.shape)

    def total(self, x: Value) -> Value:
        return ops.Sum(axes=(self.axis,), keep_dims=True)(x)

    def shifted(self, x: Value) -> Value:
        """At most 0, so that the exponential cannot overflow."""
        x = widened(x)
        return x - ops.StopGradient()(ops.Max(axes=(self.axis,), keep_dims=True)(x))

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value) -> Value:
        return self.replace(axis=perm.index(self.axis % len(perm)))(x)


class Softmax(AlongAxis):
    def compute(self, x: Array) -> Array:
        y = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        np.exp(y, out=y)
        y /= y.sum(self.axis, keepdims=True)
        return y

    def expand(self, x: Value) -> Value:
        weights = ops.Exp()(self.shifted(x))
        return ops.cast(weights / self.total(weights), x.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [(grad - self.total(grad * node.output)) * node.output]


class LogSoftmax(AlongAxis):
    def compute(self, x: Array) -> Array:
        """The maximum's term of 1 is kept out of the sum, where it would round a small loss away."""
        shifted = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        is_maximum = shifted == 0
        others = np.exp(shifted).sum(self.axis, keepdims=True, where=~is_maximum)
        return shifted - np.log1p(others + (is_maximum.sum(self.axis, x.dtype, keepdims=True) - 1))

    def expand(self, x: Value) -> Value:
        shifted = self.shifted(x)
        return ops.cast(shifted - ops.Log()(self.total(ops.Exp()(shifted))), x.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad - self.total(grad) * ops.Exp()(node.output)]


class Hardmax(AlongAxis):
    """1 at each row's first maximum, and 0 elsewhere."""

    is_differentiable = False

    def expand(self, x: Value) -> Value:
        winner = ops.ArgMax(axis=self.axis, keep_dims=True)(x)
        return ops.cast(ops.Equal()(ops.position_along(x, self.axis), winner), x.dtype)
