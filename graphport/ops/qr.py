"""The QR factorization, by Householder reflections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Array, Dim, Gradients, Node, Op, Results, TensorType, Value
from graphport.ops import matrix_transpose as transposed
from graphport.ops.complex import Conj, Imag, Real
from graphport.ops.diagonal import eye, lower_triangle, require_matrices, upper_triangle
from graphport.ops.solve import (
    TriangularSolve,
    nonzero,
    outer,
    require_real,
    swap_with_largest,
    take_rows,
    unpermuted,
)


def smaller_dim(a: Value) -> Dim:
    rows, columns = a.shape[-2:]
    if isinstance(rows, int) and isinstance(columns, int):
        return min(rows, columns)
    return rows if rows == columns else None


def excess_rows(a: Value) -> int | None:
    """How many more rows than columns there are, if that is known."""
    rows, columns = a.shape[-2:]
    if isinstance(rows, int) and isinstance(columns, int):
        return rows - columns
    return 0 if rows == columns else None


class Qr(Op):
    """`a = q @ r`. With `full`, `q` is square; else it has no more columns than `a`."""

    full: bool = False

    def infer(self, a: Value) -> list[TensorType]:
        require_matrices(a)
        if not a.has_rank:
            return [TensorType(a.dtype, None)] * 2
        inner = a.shape[-2] if self.full else smaller_dim(a)
        return [ops.with_dim(a, -1, inner), ops.with_dim(a, -2, inner)]

    def expand(self, a: Value) -> Results:
        return householder_qr(a, self.full)[:2]

    def compute(self, a: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.qr(a, "complete" if self.full else "reduced"))

    def gradient(self, node: Node, of_q: Value, of_r: Value) -> Gradients:
        """The leading columns decide `q`; any further ones are only multiplied by it."""
        (a,), (q, r) = node.inputs, node.outputs
        require_real(a, "the gradient of a QR factorization")
        if self.full and ((excess := excess_rows(a)) is None or excess > 0):
            raise UnsupportedError("a full QR factorization of a matrix that may be tall has no unique gradient")
        size = ops.dim(r, -2)
        square, of_square, of_rest = r[..., :size], upper_triangle(of_r[..., :size]), of_r[..., size:]
        of_q = of_q + a[..., size:] @ transposed(of_rest)
        middle = square @ transposed(of_square) - transposed(of_q) @ q
        symmetric = lower_triangle(middle) + transposed(lower_triangle(middle, -1))
        leading = transposed(TriangularSolve(lower=False)(square, transposed(of_q + q @ symmetric)))
        return [ops.reshape_like(ops.concat([leading, q @ of_rest], -1), a)]


def _squared_lengths(rows: Value) -> Value:
    return ops.Sum(axes=(-1,), keep_dims=True)(Real()(rows * Conj()(rows)))


def _reflection(x: Value, step: Value) -> tuple[Value, Value]:
    """`v` and `w` such that `x - v * dot(w, x)` is zero after `step`. Where it already is, they change nothing."""
    index = ops.arange(ops.dim(x, -1))
    head, tail = x[..., step, None], ops.Where()(index > step, x, 0)
    excess = _squared_lengths(tail) + Imag()(head) * Imag()(head)
    length = ops.Sqrt()(Real()(head) * Real()(head) + excess)
    image = ops.cast(ops.Where()(Real()(head) < 0, length, -length), x.dtype)
    v = ops.Where()(ops.Equal()(index, step), 1, tail / nonzero(head - image))
    return v, Conj()(v * ops.Where()(ops.Equal()(excess, 0), 0, (image - head) / image))


def _reflected(rows: Value, v: Value, w: Value) -> Value:
    return ops.reshape_like(rows - outer(ops.Sum(axes=(-1,))(rows * w[..., None, :]), v), rows)


def householder_qr(a: Value, full: bool, pivoting: bool = False) -> tuple[Value, Value, Value]:
    """`q`, `r` and the order of the columns, which `pivoting` chooses so that the diagonal of `r` shrinks."""
    height = ops.dim(a, -2)
    steps = ops.Minimum()(height, ops.dim(a, -1))
    start = transposed(a)  # columns are kept as rows, which are faster to move

    def reflect(step: Value, columns: Value, order: Value) -> Sequence[Value]:
        if pivoting:
            swap = swap_with_largest(_squared_lengths(columns[..., step:])[..., 0], step)
            columns = ops.reshape_like(take_rows(columns, swap), columns)
            order = ops.reshape_like(ops.GatherElements(axis=-1)(order, swap), order)
        v, w = _reflection(columns[..., step, :], step)
        return _reflected(columns, v, w), order, v, w

    def unreflect(step: Value, columns: Value) -> Value:
        return _reflected(columns, Conj()(ws[steps - 1 - step]), Conj()(vs[steps - 1 - step]))

    columns, order, vs, ws = ops.repeat(steps, reflect, [start, unpermuted(start)])
    inner = height if full else steps
    (q,) = ops.repeat(steps, unreflect, [eye(inner, height, ops.shape_of(a)[:-2], dtype=a.dtype)])
    return transposed(q), upper_triangle(transposed(columns[..., :inner])), order
