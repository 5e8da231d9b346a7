"""A ragged tensor packed into one float64 tensor, a record, so that a list can hold it and gradients pass through.

A record has the fields: the sizes of the values' inner axes, the number of outermost rows, the lengths of the rows on
each level, and the values. It begins with the start and the size of each field, so it may be padded at its end.
It has two further axes of size 1 for each inner axis of the values: so its rank tells theirs, and is odd, where that of
a batch of records is even.
"""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import FLOAT64, INT64, STRING, DType, Value, dtype_name, is_complex, is_integer
from graphport.ops.families import unrolled
from graphport.ops.ragged import lengths_of, longest, padded_rows, splits_of
from graphport.ops.sequence import SequenceAt, SequenceStack, build, length, list_type, sizes_along
from graphport.ops.sparse import kept_values

_HALF = 2**32


def _is_halved(dtype: DType) -> bool:
    """Whether each value takes two places, because float64 cannot hold it."""
    if dtype == STRING or is_complex(dtype):
        raise UnsupportedError(f"a variant that holds a tensor of dtype {dtype_name(dtype)} is not supported")
    return is_integer(dtype) and dtype.itemsize == FLOAT64.itemsize


def to_floats(x: Value) -> Value:
    """As float64 without loss, for which 64-bit integers get a last axis of two halves."""
    if _is_halved(x.dtype):
        x = ops.stack([ops.cast(x, INT64) // _HALF, ops.cast(x, INT64) % _HALF], -1)
    return ops.cast(x, FLOAT64)


def from_floats(places: Value, dtype: DType) -> Value:
    """The opposite of `to_floats`, for a vector."""
    if _is_halved(dtype):
        places = ops.cast(places[::2], INT64) * _HALF + ops.cast(places[1::2], INT64)
    return ops.cast(places, dtype)


def pack_rows(splits: list[Value], values: Value) -> Value:
    """One record for each outermost row."""
    count, inner = ops.dim(splits[0], 0) - 1, ops.shape_of(values)[1:]
    fields = [ops.full([count, values.rank - 1], inner)]
    sizes, bounds = [ops.full([count], values.rank - 1)], ops.arange(count + 1)
    for level in splits:
        sizes.append(lengths_of(bounds))
        fields.append(padded_rows(lengths_of(level), sizes[-1]))
        bounds = ops.Gather()(level, bounds)
    places = to_floats(values)
    sizes.append(lengths_of(bounds) * ops.Prod()(ops.shape_of(places)[1:]))
    fields.append(padded_rows(ops.reshape(places, [-1]), sizes[-1]))
    starts = ops.CumSum()(ops.vector([2 * len(fields), *[ops.dim(field, 1) for field in fields[:-1]]]))
    parts = [ops.full([count, len(fields)], starts), ops.stack(sizes, 1), *fields]
    return ops.expand_dims(ops.concat([ops.cast(part, FLOAT64) for part in parts], 1), *range(2, 2 * values.rank))


def unpack_rows(records: Value, depth: int, dtype: DType) -> tuple[list[Value], Value]:
    """The opposite of `pack_rows`, for a tensor with `depth` levels of splits."""
    inner_rank, field_count = records.rank // 2 - 1, depth + 2
    # Padding lets the headers be read even when there are no records.
    table = ops.pad(ops.squeeze(records, *range(2, records.rank)), [0], [2 * field_count + inner_rank])
    header = ops.cast(table[:, : 2 * field_count + inner_rank], INT64)
    columns = ops.arange(ops.dim(table, 1))

    def field(index: int) -> Value:
        start, size = header[:, index, None], header[:, field_count + index, None]
        return kept_values(table, (columns >= start) & (columns < start + size))[0]

    splits = [splits_of(ops.cast(field(1 + level), INT64)) for level in unrolled(depth)]
    values = from_floats(field(field_count - 1), dtype)
    inner = [longest(header[:, 2 * field_count + axis]) for axis in range(inner_rank)]
    return splits, ops.reshape(values, [splits[-1][-1], *inner])


def stack_records(items: Value) -> Value:
    """A list of records as one tensor, each padded to the longest."""
    size = longest(sizes_along(items, 0))

    def padded(index: Value) -> Value:
        record = SequenceAt()(items, index)
        return ops.pad(record, [0], [size - ops.dim(record, 0), *[0] * (record.rank - 1)])

    shape = list_type(items).element.shape
    if shape is None or len(shape) % 2 == 0:
        raise UnsupportedError("each element of a list of variants must be one ragged tensor of known rank")
    return SequenceStack()(build(length(items), padded, FLOAT64), [size, *[1] * (len(shape) - 1)])
