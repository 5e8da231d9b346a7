"""Reductions over the slices that share an id."""

from __future__ import annotations

from typing import Any

import ml_dtypes

from graphport import ops
from graphport.ir import INT64, DType, Op, Value, highest, is_float, lowest


class ReduceSegments(Op):
    """Inputs: data, an id for each element of its leading axes, and the number of segments.

    `reduction` is "add", "mul", "max" or "min". Slices with a negative id are dropped.
    A maximum starts from the lowest finite number, and a minimum from the highest.
    """

    reduction: str = "add"

    def start(self, dtype: DType) -> Any:
        if self.reduction in ("add", "mul"):
            return int(self.reduction == "mul")
        limits = ml_dtypes.finfo(dtype) if is_float(dtype) else ml_dtypes.iinfo(dtype)
        return limits.min if self.reduction == "max" else limits.max

    def expand(self, data: Value, ids: Value, count: Value) -> Value:
        ids, count = ops.cast(ids, INT64), ops.reshape(ops.cast(count, INT64), [])
        row = ops.shape_of(data)[ops.rank_of(ids) :]
        if not (data.has_rank and ids.has_rank):  # the gradient of a slice needs a rank
            rows = ops.reshape(data, [ops.size_of(ids), ops.Prod()(row)])
            return ops.reshape(self(rows, ops.reshape(ids, [-1]), count), [count, row])
        scatter, start = ops.ScatterNd(reduction=self.reduction), self.start(data.dtype)
        if ids.is_constant and (ids.constant >= 0).all():
            return scatter(ops.full([count, row], start, data.dtype), ids[..., None], data)
        # A spare first segment takes what is dropped.
        return scatter(ops.full([count + 1, row], start, data.dtype), ops.Maximum()(ids + 1, 0)[..., None], data)[1:]


def extent(indices: Value) -> Value:
    """The smallest size that has room for all these indices."""
    return ops.Max()(ops.vector([indices, -1])) + 1


def count_ids(ids: Value, count: Value) -> Value:
    """How often each of 0 to `count` - 1 is among the ids, which must all be in that range."""
    ids = ops.vector([ids])
    return ops.add_at(ops.ones_like(ids), ids, count, 0)


def segment_sizes(data: Value, ids: Value, count: Value) -> Value:
    """`count_ids`, in a shape that broadcasts against the reduced `data`."""
    return ops.reshape(count_ids(ids, count), [count, ops.full([ops.rank_of(data) - 1], 1)])


def segment_extremum(reduction: str, data: Value, ids: Value, count: Value) -> Value:
    """The "max" or "min" for a vector of ids: it may be infinite, and is 0 for an empty segment."""
    start = lowest(data.dtype) if reduction == "max" else highest(data.dtype)
    empty = ops.full([count, ops.shape_of(data)[1:]], start, data.dtype)
    found = ops.ScatterNd(reduction=reduction)(empty, ids[..., None], data)
    return ops.Where()(segment_sizes(data, ids, count) > 0, found, 0)
