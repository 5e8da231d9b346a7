"""Making square matrices diagonal by plane rotations, as loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphport import ops
from graphport.ir import Value
from graphport.ops.diagonal import MatrixDiagPart, eye_like
from graphport.ops.solve import nonzero

_MOST_SWEEPS = 40  # convergence is quadratic, and takes about ten


class _Rotations(NamedTuple):
    """For each index, its partner and how the two are mixed. Partners have opposite sines."""

    partner: Value
    cos: Value
    sin: Value

    def of_rows(self, x: Value) -> Value:
        mixed = x * self.cos[..., None] + ops.Gather(axis=-2)(x, self.partner) * self.sin[..., None]
        return ops.reshape_like(mixed, x)

    def of_columns(self, x: Value) -> Value:
        return ops.matrix_transpose(self.of_rows(ops.matrix_transpose(x)))

    def then(self, other: _Rotations) -> _Rotations:
        cos, sin = self.cos * other.cos - self.sin * other.sin, self.sin * other.cos + self.cos * other.sin
        return _Rotations(self.partner, cos, sin)


def _hypot(x: Value, y: Value) -> Value:
    return ops.Sqrt()(x * x + y * y)


def _rotations(work: Value, total: Value, negligible: Value, symmetric: bool) -> tuple[_Rotations, _Rotations]:
    """The rotations of rows and of columns that clear the elements whose two indices add up to `total`."""
    size = ops.dim(work, -1)
    index = ops.arange(size)
    partner = ops.Where()((index <= total) & (total - index < size), total - index, index)

    def swapped(x: Value) -> Value:
        return ops.Gather(axis=-1)(x, partner)

    # Each index sees its 2 x 2 block as [[own, beside], [below, other]].
    flat = ops.reshape(work, [ops.shape_of(work)[:-2], size * size])
    own, beside = (ops.Gather(axis=-1)(flat, index * size + column) for column in (index, partner))
    other, below = swapped(own), swapped(beside)
    is_needed = ops.NotEqual()(partner, index) & (ops.Maximum()(abs(beside), abs(below)) > negligible)
    if not symmetric:
        is_skew = is_needed & ops.NotEqual()(beside, below)
        cos, sin = ops.Where()(is_skew, own + other, 1), ops.Where()(is_skew, below - beside, 0)
        length = _hypot(cos, sin)
        first = _Rotations(partner, cos / length, sin / length)
        own, beside = first.cos * own + first.sin * below, first.cos * beside + first.sin * other
        other, below = swapped(own), swapped(beside)
    # The block is now symmetric. Of the two angles that make it diagonal, take the smaller.
    gap, corner = own - other, beside + below
    tan = ops.Where()(is_needed, corner / nonzero(abs(gap) + _hypot(gap, corner)), 0)
    tan = ops.Where()((gap > 0) | ops.Equal()(gap, 0) & (index < partner), tan, -tan)
    cos = 1 / ops.Sqrt()(1 + tan * tan)
    second = _Rotations(partner, cos, tan * cos)
    return second if symmetric else first.then(second), second


def diagonalize(a: Value, symmetric: bool) -> Sequence[Value]:
    """The diagonal of `left @ a @ right.T`, then the orthogonal `left` and `right`; one of them if `symmetric`.

    A sweep visits the pairs of indices row by row. Pairs with the same sum are independent, so they share a step.
    The elements of `a` should be at most about 1.
    """
    limits, identity = np.finfo(a.dtype), eye_like(a)

    def negligible(work: Value) -> Value:
        largest = ops.Max(axes=(-1,), keep_dims=True)(abs(MatrixDiagPart()(work)))
        return ops.Maximum()(largest * (2 * limits.eps), limits.tiny)

    def is_unfinished(work: Value) -> Value:
        return ops.AnyOf()(abs(work) * (1 - identity) > negligible(work)[..., None])

    def sweep(_: Value, *states: Value) -> Sequence[Value]:
        threshold = negligible(states[0])

        def rotate(step: Value, work: Value, *bases: Value) -> Sequence[Value]:
            left, right = _rotations(work, step + 1, threshold, symmetric)
            return [right.of_columns(left.of_rows(work)), *map(_Rotations.of_rows, (left, right), bases)]

        rotated = ops.repeat(2 * ops.dim(a, -1) - 3, rotate, states)
        return [is_unfinished(rotated[0]), *rotated]

    basis = ops.BroadcastTo()(identity, ops.shape_of(a))
    work, *bases = ops.loop(sweep, [a, basis] if symmetric else [a, basis, basis], _MOST_SWEEPS)
    return [MatrixDiagPart()(work), *bases]
