"""Singular values and the eigenvalues of symmetric matrices, with their vectors.

Mathematics leaves the sign of each vector open. So that all engines agree, an oriented vector has a positive
product with (1/pi, 1/(pi + 1), ...), which no vector of a simple pattern is orthogonal to.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import pi

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import FLOAT32, Array, Gradients, Node, Op, Results, TensorType, Value, is_complex
from graphport.ops import matrix_transpose as transposed
from graphport.ops.diagonal import diagonal_matrix, lower_triangle, require_matrices
from graphport.ops.jacobi import diagonalize
from graphport.ops.qr import excess_rows, householder_qr, smaller_dim
from graphport.ops.solve import halved_diagonal, require_real, square_type, take_rows
from graphport.ops.sorting import argsort, invert_permutation

_FEW_COLUMNS = 16
_SMOOTHING = 1e-20  # keeps gradients finite where two values coincide


def _orientation(vectors: Value) -> Value:
    """A row with the sign that orients each column."""
    weights = 1 / (ops.cast(ops.arange(ops.dim(vectors, -2)), vectors.dtype) + pi)
    return ops.cast(weights[None] @ vectors >= 0, vectors.dtype) * 2 - 1


def _computed_orientation(vectors: Array) -> Array:
    products = 1 / (np.arange(vectors.shape[-2])[None] + pi) @ vectors
    return np.where(products == 0, 1, np.conj(products) / abs(products))


def _normalized(a: Value) -> tuple[Value, Value]:
    """`a` in at least single precision, divided by the largest element of each matrix; and a vector with that."""
    require_real(a, "a decomposition by rotations")
    a = ops.cast(a, np.promote_types(a.dtype, FLOAT32))
    scale = ops.Maximum()(ops.Max(axes=(-2, -1))(abs(a)), np.finfo(a.dtype).tiny)[..., None]
    return a / scale[..., None], scale


def _smooth_reciprocal(x: Value) -> Value:
    return x / (x * x + _SMOOTHING)


def _inverse_gaps(values: Value) -> Value:
    return _smooth_reciprocal(values[..., None, :] - values[..., :, None])


def _skew(x: Value) -> Value:
    return x - transposed(x)


class SelfAdjointEig(Op):
    """The ascending eigenvalues, and the oriented eigenvectors as columns. Only the lower triangle is read."""

    def infer(self, a: Value) -> list[TensorType]:
        return [square_type(a, 1), square_type(a)]

    def expand(self, a: Value) -> Results:
        unit, scale = _normalized(lower_triangle(a) + transposed(lower_triangle(a, -1)))
        values, rows = diagonalize(unit, symmetric=True)
        order = argsort(values)
        values, vectors = ops.GatherElements(axis=-1)(values, order) * scale, transposed(take_rows(rows, order))
        return ops.cast(values, a.dtype), ops.cast(vectors * _orientation(vectors), a.dtype)

    def compute(self, a: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(a)
        return values, vectors * _computed_orientation(vectors)

    def gradient(self, node: Node, of_values: Value, of_vectors: Value) -> Gradients:
        values, vectors = node.outputs
        require_real(vectors, "the gradient of eigenvalues")
        middle = diagonal_matrix(of_values) + _inverse_gaps(values) * (transposed(vectors) @ of_vectors)
        result = vectors @ middle @ transposed(vectors)
        return [halved_diagonal(result + transposed(result))]


class Svd(Op):
    """Outputs `s`, `u` and `v` with `a = u @ diag(s) @ adjoint(v)` and `s` descending. `full` makes `u` and `v` square.

    With fewer than 16 real columns, the vectors have the signs that Jacobi's two-sided method gives them, as in the
    Eigen library. Otherwise those of `v` are oriented.
    """

    full: bool = False

    def infer(self, a: Value) -> list[TensorType]:
        require_matrices(a)
        if not a.has_rank:
            return [TensorType(a.dtype, None)] * 3
        batch, count = a.shape[:-2], smaller_dim(a)
        bases = [TensorType(a.dtype, (*batch, size, size if self.full else count)) for size in a.shape[-2:]]
        return [TensorType(a.dtype, (*batch, count)), *bases]

    def expand(self, a: Value) -> Results:
        oriented = OrientedSvd(full=self.full)
        if is_complex(a.dtype):
            return oriented.apply(a)
        return ops.cond(ops.dim(a, -1) < _FEW_COLUMNS, lambda: self.by_rotations(a), lambda: oriented.apply(a))

    def by_rotations(self, a: Value) -> Sequence[Value]:
        unit, scale = _normalized(a)

        def of_oblong() -> Sequence[Value]:
            return ops.cond(rows > columns, *[partial(_oblong_svd, unit, self.full, tall) for tall in (True, False)])

        rows, columns = ops.dim(a, -2), ops.dim(a, -1)
        s, u, v = ops.cond(ops.Equal()(rows, columns), lambda: _square_svd(unit), of_oblong)
        signs = ops.Where()(columns < _FEW_COLUMNS, 1, _orientation(v))
        of_u = ops.pad(signs, [0], [rows], fill=1)[..., : ops.dim(u, -1)]
        taint = (scale - scale)[..., None]  # NaN unless the matrix is finite
        return [ops.cast(x, a.dtype) for x in (s * scale, u * of_u + taint, v * signs + taint)]

    def gradient(self, node: Node, of_s: Value, of_u: Value, of_v: Value) -> Gradients:
        (a,), (s, u, v) = node.inputs, node.outputs
        require_real(a, "the gradient of a singular value decomposition")
        excess = excess_rows(a)
        if self.full and excess not in (-1, 0, 1):
            raise UnsupportedError("full singular vectors have a gradient only if the sides differ by at most 1")
        count = ops.dim(s, -1)
        left, right = u[..., :count], v[..., :count]
        inside_u, inside_v = transposed(left) @ of_u[..., :count], transposed(right) @ of_v[..., :count]
        turn = _skew(inside_u) * s[..., None, :] + s[..., None] * _skew(inside_v)
        result = left @ (diagonal_matrix(of_s) + _inverse_gaps(s * s) * turn) @ transposed(right)

        def outside(basis: Value, grad: Value, inside: Value) -> Value:
            """The part of the gradient that turns the leading vectors out of their span."""
            leading = basis[..., :count]
            across = grad[..., :count] - leading @ inside
            if self.full:
                across -= basis[..., count:] @ (transposed(grad[..., count:]) @ leading)
            return across * _smooth_reciprocal(s)[..., None, :]

        if excess is None or excess > 0:
            result += outside(u, of_u, inside_u) @ transposed(right)
        if excess is None or excess < 0:
            result += left @ transposed(outside(v, of_v, inside_v))
        return [result]


class OrientedSvd(Svd):
    """The case of `Svd` whose signs do not depend on the method, so that a faster one can compute it."""

    def expand(self, a: Value) -> Results:
        return self.by_rotations(a)

    def compute(self, a: Array) -> tuple[Array, ...]:
        finite, taint = _finite_matrices(a)
        u, s, v = np.linalg.svd(finite, self.full)
        v = np.conj(v.swapaxes(-1, -2))
        signs, count = _computed_orientation(v), s.shape[-1]
        u[..., :count] *= signs[..., :count]
        return s + taint[..., 0], u + taint, v * signs + taint


class SingularValues(Op):
    """The first output of `Svd` alone."""

    def infer(self, a: Value) -> TensorType:
        return Svd().infer(a)[0]

    def expand(self, a: Value) -> Value:
        return Svd().apply(a)[0]

    def compute(self, a: Array) -> Array:
        finite, taint = _finite_matrices(a)
        return np.linalg.svd(finite, compute_uv=False) + taint[..., 0]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        require_real(grad, "the gradient of singular values")
        _, u, v = OrientedSvd().apply(node.inputs[0])
        return [u * grad[..., None, :] @ transposed(v)]


def _finite_matrices(a: Array) -> tuple[Array, Array]:
    """`a` with zeros in place of each matrix that is not finite, and a term that makes its results NaN."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    return np.where(is_finite, a, 0), np.where(is_finite, 0, np.nan)


def _square_svd(a: Value) -> Sequence[Value]:
    diagonal, left, right = diagonalize(a, symmetric=False)
    left, order = ops.Where()(diagonal[..., None] < 0, -left, left), argsort(abs(diagonal), descending=True)
    return [
        ops.GatherElements(axis=-1)(abs(diagonal), order),
        *[transposed(take_rows(x, order)) for x in (left, right)],
    ]


def _oblong_svd(a: Value, full: bool, is_tall: bool) -> Sequence[Value]:
    """A QR factorization along the long side leaves a square."""
    q, r, order = householder_qr(a if is_tall else transposed(a), full, pivoting=True)
    count = ops.dim(a, -1 if is_tall else -2)
    square = ops.reshape(r[..., :count, :], [ops.shape_of(a)[:-2], count, count])
    s, u, v = _square_svd(square if is_tall else transposed(square))
    long, short = (u, v) if is_tall else (v, u)
    long = ops.concat([q[..., :count] @ long, q[..., count:]], -1) if full else q @ long
    short = take_rows(short, invert_permutation(order))
    return (s, long, short) if is_tall else (s, short, long)
