"""Gathers and scatters."""

from __future__ import annotations

from graphport import ops
from graphport.ir import BOOL, INT32, INT64, TensorType, Value, is_float, normalize_axis
from graphport.ir.folding import is_huge_repeat
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, row, writes
from graphport.mappings.tensorflow.emitted import emitted_as
from graphport.ops.segments import extent

row("Gather", op=ops.Gather, ignore=["validate_indices"], export=False)
row("Where", op=ops.NonZero, export=False)

_LONGEST_COORDINATE, _MOST_SEARCHED_AXES = 7, 5
_SCATTERS = {"none": "Update", "add": "Add", "max": "Max", "min": "Min"}


def batched_gather(x: Value, indices: Value, axis: int, batch_dims: int) -> Value:
    """A Gather in which the first `batch_dims` axes of `x` and `indices` correspond."""
    if batch_dims == 0:
        return ops.Gather(axis=axis)(x, indices)
    axis, batch_dims = normalize_axis(axis, x.rank), batch_dims + indices.rank * (batch_dims < 0)
    found = ops.batched_gather_nd(ops.move_axis(x, axis, batch_dims), ops.expand_dims(indices, -1), batch_dims)
    between_end = indices.rank + axis - batch_dims
    order = [*range(batch_dims), *range(indices.rank, between_end), *range(batch_dims, indices.rank)]
    return ops.transpose(found, [*order, *range(between_end, found.rank)])


@reads("GatherV2", op=ops.Gather)
def read_gather(node: SourceNode, x: Value, indices: Value, axis: Value) -> list[Value]:
    return ops.on_any_axis(axis, x, lambda axis: batched_gather(x, indices, axis, node["batch_dims"]))


@reads("DynamicStitch", "ParallelDynamicStitch", op=ops.ScatterNd)
def read_dynamic_stitch(node: SourceNode, *inputs: Value) -> Value:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    row_shape = ops.shape_of(parts[0])[ops.rank_of(indices[0]) :]
    rows = [ops.reshape(part, [ops.size_of(index), row_shape]) for index, part in zip(indices, parts)]
    positions = ops.vector([ops.cast(index, INT64) for index in indices])
    # Each position reads the last row that was sent to it, so that no gradient reaches the others; -1 reads zeros.
    sources = ops.ScatterNd()(ops.full([extent(positions)], -1), positions[:, None], ops.arange(ops.dim(positions, 0)))
    return ops.Gather()(ops.concat([*rows, ops.full([1, row_shape], ops.zero(parts[0].dtype))], 0), sources)


def from_start(indices: Value, sizes: Value) -> Value:
    """`indices` with none that counts from the end, which TensorFlow does not know."""
    is_known = indices.is_constant and not is_huge_repeat(indices)
    if indices.dtype.kind == "u" or (is_known and not (indices.constant < 0).any()):
        return indices
    indices = indices if indices.dtype == INT32 else ops.cast(indices, INT64)
    return ops.Where()(indices < 0, indices + ops.cast(sizes, indices.dtype), indices)


@writes(ops.Gather, "GatherV2")
def write_gather(op: ops.Gather, x: Value, indices: Value) -> Value:
    if indices.is_constant and indices.rank == 0 and x.has_rank and x.rank == 1:  # shape inference follows this form
        index = indices.constant.item()
        if (pack := emitted_as(x, "Pack")) and -len(pack.inputs) <= index < len(pack.inputs):
            return pack.inputs[index]
        return emit("StridedSlice", x, [index], [index + 1], [1], shrink_axis_mask=1)
    axis = op.axis % x.rank if x.has_rank else op.axis
    return emit("GatherV2", x, from_start(indices, ops.dim(x, axis)), axis)


def _coordinates(x: Value, indices: Value) -> Value:
    return from_start(indices, ops.shape_of(x)[: ops.dim(indices, -1)])


def _depth(indices: Value) -> int:
    """The length of a coordinate, or 1 if that is open."""
    return indices.shape[-1] if indices.has_rank and isinstance(indices.shape[-1], int) else 1


def _strides(shape: Value, depth: int) -> Value:
    return ops.vector([ops.Prod()(shape[axis + 1 : depth]) for axis in range(depth)])


def _flattened(x: Value, indices: Value) -> tuple[Value, Value]:
    """`x` with the indexed axes merged into one, and the coordinates into that."""
    depth, shape = _depth(indices), ops.shape_of(x)
    positions = ops.Sum(axes=(-1,), keep_dims=True)(ops.cast(_coordinates(x, indices), INT64) * _strides(shape, depth))
    return ops.reshape(x, [ops.Prod()(shape[:depth]), shape[depth:]]), positions


@writes(ops.GatherNd, "GatherNd")
def write_gather_nd(op: ops.GatherNd, x: Value, indices: Value) -> Value:
    if not 0 < _depth(indices) <= _LONGEST_COORDINATE:
        return op(*_flattened(x, indices))
    return emit("GatherNd", x, _coordinates(x, indices))


@writes(ops.ScatterNd, *[f"TensorScatter{name}" for name in _SCATTERS.values()])
def write_scatter_nd(op: ops.ScatterNd, x: Value, indices: Value, updates: Value) -> Value:
    if not 0 < _depth(indices) <= _LONGEST_COORDINATE:
        return ops.reshape_like(op(*_flattened(x, indices), updates), x)
    if indices.has_rank and indices.rank == 1:
        indices, updates = ops.expand_dims(indices, 0), ops.expand_dims(updates, 0)
    if op.reduction == "mul":
        flat, positions = _flattened(x, indices)
        out = TensorType(x.dtype, flat.tensor_type.shape)
        factors = emit("UnsortedSegmentProd", updates, ops.squeeze(positions, -1), ops.dim(flat, 0), out=out)
        return x * ops.reshape_like(factors, x)
    result = emit(f"TensorScatter{_SCATTERS[op.reduction]}", x, _coordinates(x, indices), updates)
    if op.reduction in ("max", "min") and is_float(x.dtype):  # these kernels overlook NaN
        x, updates = (ops.Where()(ops.IsNan()(value), value, 0) for value in (x, updates))
        return result + ops.ScatterNd(reduction="add")(x, indices, updates)
    return result


@writes(ops.NonZero, "Where")
def write_non_zero(op: ops.NonZero, x: Value) -> Value:
    if x.has_rank and x.rank == 0:
        return op(ops.reshape(x, [1]))[:, :0]
    if x.has_rank and x.rank > _MOST_SEARCHED_AXES:
        return op(ops.reshape(x, [-1])) / _strides(ops.shape_of(x), x.rank) % ops.shape_of(x)
    return emit("Where", x if x.dtype == BOOL else ops.NotEqual()(x, ops.zero(x.dtype)))
