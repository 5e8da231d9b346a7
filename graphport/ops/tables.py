"""Tables of keys and values."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, STRING, Array, Op, TensorType, Value
from graphport.ops.sorting import Unique


class Find(Op):
    """The index of each query in the vector `keys`, or -1. Of repeated keys the last counts; NaN equals nothing."""

    is_differentiable = False

    def infer(self, queries: Value, keys: Value) -> TensorType:
        ops.common_dtype(queries, keys)
        if keys.has_rank and keys.rank != 1:
            raise GraphportError(f"the keys of a table must be a vector, not {keys.type}")
        return TensorType(INT64, queries.tensor_type.shape)

    def compute(self, queries: Array, keys: Array) -> Array:
        if keys.dtype == STRING or keys.size == 0:
            index = dict(zip(keys.tolist(), range(keys.size)))
            return np.array([index.get(query, -1) for query in queries.flat], INT64).reshape(queries.shape)
        order = np.argsort(keys, kind="stable")
        nearest = order[np.searchsorted(keys, queries, "right", order) - 1]
        return np.where(keys[nearest] == queries, nearest, -1)

    def expand(self, queries: Value, keys: Value) -> Value:
        # Backward, so that the last of repeated keys is the first of its group.
        first, groups, _ = Unique().apply(ops.concat([ops.reverse(keys, 0), ops.reshape(queries, [-1])], 0))
        count = ops.dim(keys, 0)
        return ops.reshape_like(ops.Maximum()(count - 1 - ops.Gather()(first, groups[count:]), -1), queries)


class Lookup(Op):
    """Inputs: queries, a vector of keys, one value per key, and a default for the queries that are not keys.

    A value may be a tensor. The default is one value, or one for each query.
    """

    def expand(self, queries: Value, keys: Value, values: Value, default: Value) -> Value:
        found, row = Find()(queries, keys), [1, ops.shape_of(values)[1:]]
        if default.has_rank and default.rank < values.rank:  # it goes last, where an index of -1 reads
            return ops.Gather()(ops.concat([values, ops.full(row, default)], 0), found)
        taken = ops.Gather()(ops.concat([values, ops.full(row, ops.zero(values.dtype))], 0), found)
        return ops.Where()(ops.expand_dims(found < 0, *range(1 - values.rank, 0)), default, taken)
