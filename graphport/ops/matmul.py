"""The matrix product."""

from __future__ import annotations

from math import prod

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Array, Gradients, Node, Op, TensorType, Value, any_rank, broadcast_shapes, merge_dims
from graphport.ops.families import common_dtype


class MatMul(Op):
    """Multiplies the matrices in the last two axes and broadcasts the others."""

    @any_rank
    def infer(self, a: Value, b: Value) -> TensorType:
        if a.rank < 2 or b.rank < 2:
            raise GraphportError(f"a matrix product needs matrices, not {a.type} and {b.type}")
        merge_dims(a.shape[-1], b.shape[-2])
        return TensorType(common_dtype(a, b), (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))

    def compute(self, a: Array, b: Array) -> Array:
        if b.ndim == 2:  # one large product is faster than one per batch entry
            return (a.reshape(prod(a.shape[:-1]), a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[-1])
        return np.matmul(a, b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs

        def of_b() -> Value:
            left, right = (_as_matrix(a), _as_matrix(grad)) if b.rank == 2 else (a, grad)
            return ops.unbroadcast(ops.matrix_transpose(left) @ right, b)

        return [lambda: ops.unbroadcast(grad @ ops.matrix_transpose(b), a), of_b]


def _as_matrix(x: Value) -> Value:
    return ops.reshape(x, [ops.Prod()(ops.shape_of(x)[:-1]), ops.dim(x, -1)])
