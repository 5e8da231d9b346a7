"""Rows of differing lengths, stored end to end. Their "splits" are where each row starts, and the last one ends."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Value
from graphport.ops.segments import count_ids


def splits_of(lengths: Value) -> Value:
    return ops.CumSum()(ops.vector([0, lengths]))


def lengths_of(splits: Value) -> Value:
    return ops.cast(splits[1:] - splits[:-1], INT64)


def longest(lengths: Value) -> Value:
    return ops.Max()(ops.vector([lengths, 0]))


def locate(lengths: Value) -> tuple[Value, Value]:
    """The row and the column of each element."""
    splits = splits_of(lengths)
    total = splits[-1]
    rows = ops.CumSum()(count_ids(splits[1:], total + 1))[:-1]  # how many rows end at or before it
    return rows, ops.arange(total) - ops.Gather()(splits, rows)


def padded_rows(values: Value, lengths: Value) -> Value:
    """The matrix whose rows begin with this many of the values each, and go on with zeros."""
    blank = ops.full([ops.dim(lengths, 0), longest(lengths)], ops.zero(values.dtype))
    return ops.ScatterNd()(blank, ops.stack(locate(lengths), 1), values)


def coordinates(row_count: Value, levels: list[Value]) -> Value:
    """Of each innermost element, given the lengths of the rows on each level of nesting."""
    found = ops.arange(row_count)[:, None]
    for lengths in levels:
        rows, columns = locate(lengths)
        found = ops.concat([ops.Gather()(found, rows), columns[:, None]], 1)
    return found


def take_rows(splits: list[Value], values: Value, rows: Value) -> tuple[list[Value], Value]:
    """The nested splits and the values of the outermost rows that a vector picks."""
    taken = []
    for level in splits:
        lengths = ops.Gather()(lengths_of(level), rows)
        parents, columns = locate(lengths)
        rows = ops.Gather()(ops.cast(level, INT64), ops.Gather()(rows, parents)) + columns
        taken.append(splits_of(lengths))
    return taken, ops.Gather()(values, rows)


def uniform_levels(sizes: list[Value]) -> list[Value]:
    """The lengths of the rows on each level of a dense tensor with these sizes."""
    return [ops.full([ops.Prod()(ops.vector(sizes[:axis]))], sizes[axis]) for axis in range(1, len(sizes))]
