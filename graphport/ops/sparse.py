"""Sparse tensors: a matrix with the coordinates of each value, the values, and the dense shape."""

from __future__ import annotations

from itertools import accumulate

from graphport import ops
from graphport.ir import INT64, Op, Results, Value, constant
from graphport.ops.families import unrolled
from graphport.ops.ragged import locate, longest
from graphport.ops.segments import count_ids
from graphport.ops.sorting import unique


def strides(shape: Value) -> Value:
    """The number of elements, and then the step of each axis.

    A sparse shape may pass 2**53, where some runtimes' reductions round; single products and sums do not.
    """
    sizes = [shape[axis] for axis in unrolled(shape.static_dim(0))]
    return ops.vector(list(accumulate(sizes[::-1], ops.Mul(), initial=constant(1)))[::-1])


def flat_positions(coordinates: Value, shape: Value) -> Value:
    """Each row of coordinates as a position in row-major order."""
    return ops.CumSum(axis=1)(ops.pad(coordinates * strides(shape)[1:], [1], [0]))[:, -1]


def unravel(positions: Value, shape: Value) -> Value:
    """The opposite of `flat_positions`."""
    shape = ops.Maximum()(shape, 1)
    return positions[:, None] / strides(shape)[1:] % shape


def from_rows(values: Value, lengths: Value) -> tuple[Value, Value, Value]:
    """The sparse matrix whose rows begin with this many of the values each."""
    return ops.stack(locate(lengths), 1), values, ops.vector([ops.dim(lengths, 0), longest(lengths)])


def kept_values(matrix: Value, keep: Value) -> tuple[Value, Value]:
    """The elements for which `keep` holds, and how many of them each row has."""
    return ops.GatherNd()(matrix, ops.NonZero()(keep)), ops.Sum(axes=(1,))(ops.cast(keep, INT64))


class SetOperation(Op):
    """Combines the sets that lie on the last axes of two tensors into a sparse tensor of sorted sets.

    `operation` is "a-b", "b-a", "intersection" or "union".
    """

    operation: str
    is_differentiable = False

    def expand(self, a: Value, b: Value) -> Results:
        batch = ops.shape_of(a)[:-1]
        set_count, both = ops.Prod()(batch), ops.concat([a, b], -1)
        distinct, _, codes, _ = unique(both, sorted=True)
        # One number for each pair of a set and a value, which sorts by set and then by value.
        base, codes = ops.Maximum()(ops.dim(distinct, 0), 1), ops.reshape(codes, [set_count, ops.dim(both, -1)])
        pairs, _, groups, totals = unique(codes + ops.position_along(codes, 0) * base, sorted=True)
        from_a = count_ids(ops.reshape_like(groups, codes)[:, : ops.dim(a, -1)], ops.dim(pairs, 0))
        in_a, in_b = from_a > 0, totals > from_a
        keep = {"a-b": ~in_b, "b-a": ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}[self.operation]
        pairs = ops.compress(pairs, keep)
        at, values, size = from_rows(ops.Gather()(distinct, pairs % base), count_ids(pairs / base, set_count))
        return ops.concat([unravel(at[:, 0], batch), at[:, 1:]], 1), values, ops.vector([batch, size[1]])
