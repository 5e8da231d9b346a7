"""Deformable convolution."""

from __future__ import annotations

from itertools import product
from math import prod

from graphport import ops
from graphport.ir import INT64, Value
from graphport.ops.conv import Convolution, add_bias
from graphport.ops.norm import widened
from graphport.ops.window import Size, sizes_of


class DeformConv(Convolution):
    """A convolution whose taps are moved and weighted anew at each step. It reads between elements linearly.

    Inputs: `x`, the weights, offsets [batch, offset_groups * taps * spatial axes, *steps], a mask
    [batch, offset_groups * taps, *steps], and perhaps a bias.
    """

    offset_groups: int = 1

    def expand(self, x: Value, w: Value, offsets: Value, mask: Value, bias: Value | None = None) -> Value:
        (batch, channels, *sizes), (out, taken, *kernel) = sizes_of(x), sizes_of(w)
        rank, groups = len(sizes), self.offset_groups
        sweeps = self.completed(rank).sweeps(sizes, kernel)
        steps = [s.steps for s in sweeps]
        count = prod(kernel) * prod(steps)
        shifts = ops.reshape(widened(offsets), [batch, groups, prod(kernel), rank, prod(steps)])
        points = []
        for axis, sweep in enumerate(sweeps):
            others = [a for a in range(2 * rank) if a % rank != axis]
            grid = ops.BroadcastTo()(
                ops.expand_dims(ops.matrix_transpose(sweep.coordinates()), *others), kernel + steps
            )
            shift = ops.reshape(shifts[:, :, :, axis], [batch, groups, 1, count])
            points.append(shift + ops.cast(ops.reshape(grid, [count]), shift.dtype))
        samples = _interpolate(ops.reshape(x, [batch, groups, channels // groups, prod(sizes)]), sizes, points)
        columns = samples * ops.reshape(mask, [batch, groups, 1, count])
        depth = taken * prod(kernel)
        filters = ops.reshape(w, [self.groups, out // self.groups, depth])
        y = filters @ ops.reshape(columns, [batch, self.groups, depth, prod(steps)])
        return add_bias(ops.reshape(y, [batch, out, *steps]), bias)


def _interpolate(rows: Value, sizes: list[Size], points: list[Value]) -> Value:
    """Reads the last axis of `rows`, which is an image of `sizes` laid flat, at real coordinates. Outside is 0."""
    neighbours = []
    for axis, (size, point) in enumerate(zip(sizes, points)):
        low = ops.Floor()(point)
        index, stride, pair = ops.cast(low, INT64), prod(sizes[axis + 1 :]), []
        for at, share in ((index, 1 - (point - low)), (index + 1, point - low)):
            inside = (at >= 0) & (at < size)
            pair.append((ops.Where()(inside, at, 0) * stride, ops.cast(ops.Where()(inside, share, 0), rows.dtype)))
        neighbours.append(pair)
    terms = []
    for corner in product(*neighbours):
        positions, shares = zip(*corner)
        index = ops.BroadcastTo()(ops.add_all(*positions), [*sizes_of(rows)[:-1], 1])
        terms.append(prod(shares, start=ops.GatherElements(axis=3)(rows, index)))
    return ops.add_all(*terms)
