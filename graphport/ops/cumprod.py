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
        ones = ops.full([1, ops.shape_of(rows)[1:]], 1, x.dtype)
        rows = ops.concat([ones, ops.reverse(rows, 0) if self.reverse else rows], 0)
        _, products = ops.repeat(
            ops.dim(rows, 0), lambda step, total: [total * ops.Gather()(rows, step)] * 2, [ones[0]]
        )
        products = products[:-1] if self.exclusive else products[1:]
        return ops.move_axis(ops.reverse(products, 0) if self.reverse else products, 0, self.axis)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """An element that is zero gets none."""
        later = ops.CumSum(axis=self.axis, exclusive=self.exclusive, reverse=not self.reverse)
        return [DivNoNan()(later(node.output * grad), node.inputs[0])]
