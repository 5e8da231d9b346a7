"""The running product."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import INT32, Gradients, Node, Value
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
        """Each product divided by the element; for the first zero, the products with 1 in its place."""
        (x,) = node.inputs
        is_zero = ops.Equal()(x, 0)
        zeros_so_far = ops.CumSum(axis=self.axis, reverse=self.reverse)(ops.cast(is_zero, INT32))
        is_first_zero = is_zero & (zeros_so_far < 2)
        later = ops.CumSum(axis=self.axis, exclusive=self.exclusive, reverse=not self.reverse)
        without_zero = self(ops.Where()(is_first_zero, 1, x))
        return [ops.Where()(is_first_zero, later(without_zero * grad), DivNoNan()(later(node.output * grad), x))]
