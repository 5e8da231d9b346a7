"""The running product."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import Gradients, Node, Value
from graphport.ops.guarded import DivNoNan


class CumProd(ops.Cumulative):
    name = "cumprod"
    ufunc = np.multiply

    def expand(self, x: Value) -> Value:
        """Row by row: a sum of logarithms is not exact, and products in another order may overflow."""
        rows = ops.move_axis(x, self.axis, 0)
        rows = ops.reverse(rows, 0) if self.reverse else rows

        def multiply(step: Value, before: Value) -> list[Value]:
            after = before * ops.Gather()(rows, step)
            return [after, before if self.exclusive else after]

        ones = ops.full(ops.shape_of(rows)[1:], 1, x.dtype)
        products = ops.reshape_like(ops.repeat(ops.dim(rows, 0), multiply, [ones])[1], rows)
        return ops.move_axis(ops.reverse(products, 0) if self.reverse else products, 0, self.axis)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """An element that is zero gets none."""
        later = ops.CumSum(axis=self.axis, exclusive=self.exclusive, reverse=not self.reverse)
        return [DivNoNan()(later(node.output * grad), node.inputs[0])]
