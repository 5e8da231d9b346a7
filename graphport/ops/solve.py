"""Linear systems, inverses and determinants, and the triangular factorizations behind them.

All work on the matrices in the last two axes. Their expansions are loops with one step per row.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import (
    INT64,
    Array,
    Gradients,
    Node,
    Op,
    Results,
    TensorType,
    Value,
    broadcast_shapes,
    is_complex,
    merge_dims,
)
from graphport.ops import matrix_transpose as transposed
from graphport.ops.complex import ComplexAbs, Conj, Real
from graphport.ops.diagonal import (
    MatrixDiagPart,
    Triangle,
    diagonal_matrix,
    eye_like,
    lower_triangle,
    require_matrices,
    upper_triangle,
)
from graphport.ops.sorting import invert_permutation


def square_type(a: Value, axes: int = 2) -> TensorType:
    """The batch shape of square matrices, followed by their size on that many axes."""
    require_matrices(a)
    return TensorType(a.dtype, (*a.shape[:-2], *[merge_dims(*a.shape[-2:])] * axes) if a.has_rank else None)


def require_real(a: Value, what: str) -> None:
    if is_complex(a.dtype):
        raise UnsupportedError(f"{what} is supported for real matrices only")


def outer(column: Value, row: Value) -> Value:
    return ops.expand_dims(column, -1) * ops.expand_dims(row, -2)


def nonzero(x: Value) -> Value:
    """A divisor for cases in which the quotient does not matter where it is zero."""
    return ops.Where()(ops.Equal()(x, 0), 1, x)


def take_rows(x: Value, order: Value) -> Value:
    """Each matrix with its rows in an order of its own."""
    batch, rows = ops.shape_of(x)[:-2], ops.dim(x, -2)
    count = ops.Prod()(batch)
    first_rows = ops.reshape(ops.arange(count) * rows, [batch, 1])
    return ops.Gather()(ops.reshape(x, [count * rows, ops.dim(x, -1)]), order + first_rows)


def swap_with_largest(scores: Value, step: Value) -> Value:
    """The order that swaps entry `step` with the first of the largest from there on. No score is negative."""
    index = ops.arange(ops.dim(scores, -1))
    largest = ops.ArgMax(axis=-1, keep_dims=True)(scores[..., step:]) + step
    return ops.Where()(ops.Equal()(index, step), largest, ops.Where()(ops.Equal()(index, largest), step, index))


def unpermuted(x: Value) -> Value:
    """0, 1, ... for the rows of each matrix."""
    return ops.BroadcastTo()(ops.arange(ops.dim(x, -2)), ops.shape_of(x)[:-1])


def halved_diagonal(x: Value) -> Value:
    """The lower triangle, with half of the diagonal."""
    return lower_triangle(x) - diagonal_matrix(MatrixDiagPart()(x) * 0.5)


class Lu(Op):
    """`a[order] = lower @ upper`, with partial pivoting.

    Outputs: both factors in one matrix, without the ones on the diagonal of the lower, and the order.
    """

    def infer(self, a: Value) -> list[TensorType]:
        return [square_type(a), square_type(a, 1)._replace(dtype=INT64)]

    def expand(self, a: Value) -> Results:
        index = ops.arange(ops.dim(a, -1))

        def eliminate(step: Value, work: Value, order: Value) -> Sequence[Value]:
            swap = swap_with_largest(ComplexAbs()(work[..., step]), step)
            work, order = take_rows(work, swap), ops.GatherElements(axis=-1)(order, swap)
            column, row, is_later = work[..., step], work[..., step, :], index > step
            factors = column / nonzero(row[..., step, None])
            work = work - outer(ops.Where()(is_later, factors, 0), ops.Where()(is_later, row, 0))
            is_factor = is_later[:, None] & ops.Equal()(index, step)
            return ops.reshape_like(ops.Where()(is_factor, factors[..., None], work), a), ops.reshape_like(order, start)

        start = unpermuted(a)
        return ops.repeat(ops.dim(a, -1) - 1, eliminate, [a, start])

    def gradient(self, node: Node, grad: Value, _: None) -> Gradients:
        factors, order = node.outputs
        lower, upper = _unit_lower(factors), upper_triangle(factors)
        middle = lower_triangle(transposed(lower) @ lower_triangle(grad, -1), -1)
        middle += upper_triangle(upper_triangle(grad) @ transposed(upper))
        left = TriangularSolve(lower=False)(transposed(lower), middle)
        return [take_rows(transposed(TriangularSolve(lower=False)(upper, transposed(left))), invert_permutation(order))]


def _unit_lower(factors: Value) -> Value:
    return lower_triangle(factors, -1) + eye_like(factors)


class LinearSystem(Op, abstract=True):
    """The `x` for which `a @ x = b`. The batch axes broadcast."""

    def infer(self, a: Value, b: Value) -> TensorType:
        dtype, shape = ops.common_dtype(a, b), square_type(a).shape
        require_matrices(b)
        if shape is None or not b.has_rank:
            return TensorType(dtype, None)
        batch = broadcast_shapes(shape[:-2], b.shape[:-2])
        return TensorType(dtype, (*batch, merge_dims(b.shape[-2], shape[-1]), b.shape[-1]))

    def stretched(self, a: Value, b: Value) -> Value:
        return ops.BroadcastTo()(b, [ops.shape_of(a)[:-2], 1, 1])


class TriangularSolve(LinearSystem):
    """Only one triangle of `a` is read."""

    lower: bool = True

    def expand(self, a: Value, b: Value) -> Value:
        size, diagonal = ops.dim(a, -1), MatrixDiagPart()(a)
        others = Triangle(upper=not self.lower)(a, -1 if self.lower else 1)
        start = self.stretched(a, b)

        def substitute(step: Value, rest: Value) -> Value:
            row = step if self.lower else size - 1 - step
            solved = rest[..., row, :] / diagonal[..., row, None]
            return ops.reshape_like(rest - outer(others[..., row], solved), start)

        return ops.repeat(size - 1, substitute, [start])[0] / diagonal[..., None]

    def compute(self, a: Array, b: Array) -> Array:
        size = merge_dims(merge_dims(*a.shape[-2:]), b.shape[-2])
        x = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), size, b.shape[-1]), b.dtype)  # type: ignore
        for row in range(a.shape[-1])[:: 1 if self.lower else -1]:
            solved = slice(row) if self.lower else slice(row + 1, None)
            known = a[..., row, None, solved] @ x[..., solved, :]
            x[..., row, :] = (b[..., row, :] - known[..., 0, :]) / a[..., row, row, None]
        return x

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        of_b = TriangularSolve(lower=not self.lower)(transposed(a), grad)
        return [
            lambda: ops.unbroadcast(Triangle(upper=not self.lower)(-of_b @ transposed(node.output), 0), a),
            lambda: ops.unbroadcast(of_b, b),
        ]


class Solve(LinearSystem):
    def expand(self, a: Value, b: Value) -> Value:
        factors, order = Lu().apply(a)
        halfway = TriangularSolve(lower=True)(_unit_lower(factors), take_rows(self.stretched(a, b), order))
        return TriangularSolve(lower=False)(factors, halfway)

    def compute(self, a: Array, b: Array) -> Array:
        return np.linalg.solve(a, b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        of_b = self(transposed(a), grad)
        return [lambda: ops.unbroadcast(-of_b @ transposed(node.output), a), lambda: ops.unbroadcast(of_b, b)]


class MatrixInverse(Op):
    def infer(self, a: Value) -> TensorType:
        return square_type(a)

    def expand(self, a: Value) -> Value:
        return Solve()(a, eye_like(a))

    def compute(self, a: Array) -> Array:
        return np.linalg.inv(a)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        inverse = transposed(node.output)
        return [-(inverse @ grad @ inverse)]


def _pivots(a: Value) -> tuple[Value, Value]:
    """The diagonal of the upper factor, and the sign of the order of the rows."""
    factors, order = Lu().apply(a)
    index = ops.arange(ops.dim(a, -1))
    is_inverted = (order[..., :, None] > order[..., None, :]) & (index[:, None] < index)
    inversions = ops.Sum(axes=(-2, -1))(ops.cast(is_inverted, INT64))
    return MatrixDiagPart()(factors), ops.cast(1 - inversions % 2 * 2, a.dtype)


class Determinant(Op):
    def infer(self, a: Value) -> TensorType:
        return square_type(a, 0)

    def expand(self, a: Value) -> Value:
        pivots, sign = _pivots(a)
        return ops.Prod(axes=(-1,))(pivots) * sign

    def compute(self, a: Array) -> Any:
        return np.linalg.det(a)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [(grad * node.output)[..., None, None] * transposed(MatrixInverse()(node.inputs[0]))]


class LogDeterminant(Op):
    """The determinant's sign, and the logarithm of its absolute value. Both have the input's dtype."""

    def infer(self, a: Value) -> list[TensorType]:
        return [square_type(a, 0)] * 2

    def expand(self, a: Value) -> Results:
        pivots, sign = _pivots(a)
        logarithm = ops.Sum(axes=(-1,))(ops.Log()(ComplexAbs()(pivots)))
        return ops.Prod(axes=(-1,))(ops.Sign()(pivots)) * sign, ops.cast(logarithm, a.dtype)

    def compute(self, a: Array) -> tuple[Any, ...]:
        return tuple(np.linalg.slogdet(a))

    def gradient(self, node: Node, _: Value, grad: Value) -> Gradients:
        (a,) = node.inputs
        require_real(a, "the gradient of a log-determinant")
        return [grad[..., None, None] * transposed(MatrixInverse()(a))]


class Cholesky(Op):
    """The lower factor, from the lower triangle of `a`. It is NaN for a matrix that is not positive definite."""

    def infer(self, a: Value) -> TensorType:
        return square_type(a)

    def expand(self, a: Value) -> Value:
        index = ops.arange(ops.dim(a, -1))

        def eliminate(step: Value, work: Value) -> Value:
            column = work[..., step]
            column = column / ops.cast(ops.Sqrt()(Real()(column[..., step, None])), a.dtype)
            below = ops.Where()(index > step, column, 0)
            work = ops.Where()(ops.Equal()(index, step), column[..., None], work - outer(below, Conj()(below)))
            return ops.reshape_like(work, a)

        (factor,) = ops.repeat(ops.dim(a, -1), eliminate, [a])
        is_definite = ops.AllOf(axes=(-1,))(Real()(MatrixDiagPart()(factor)) > 0)
        return lower_triangle(ops.Where()(is_definite[..., None, None], factor, np.nan))

    def compute(self, a: Array) -> Array:
        try:
            return np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            merge_dims(*a.shape[-2:])
            return np.stack([self.compute(part) for part in a]) if a.ndim > 2 else np.tril(np.full_like(a, np.nan))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """With respect to a symmetric matrix: both triangles get the same."""
        require_real(grad, "the gradient of a Cholesky factor")
        upper, solve = transposed(node.output), TriangularSolve(lower=False)
        result = solve(upper, transposed(solve(upper, halved_diagonal(upper @ grad))))
        return [(result + transposed(result)) * 0.5]
