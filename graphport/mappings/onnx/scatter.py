"""Writing scatters.

ONNX Runtime's ScatterND shares the updates out among threads, so repeated indices lose some of them.
Its ScatterElements applies them in order.
"""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import BOOL, FLOAT32, INT64, Value, is_float
from graphport.mappings import emit, target
from graphport.mappings.onnx import writes

# The opset that brought each reduction, and the op that does one step of it.
_REDUCTIONS = {"add": (16, ops.Add), "mul": (16, ops.Mul), "max": (18, ops.Maximum), "min": (18, ops.Minimum)}


def _is_without_repeats(indices: Value) -> bool:
    if not indices.has_rank:
        return False
    if all(size == 1 for size in indices.shape[:-1]):
        return True
    if not indices.is_constant or not indices.size or (indices.constant < 0).any():
        return False
    rows = indices.constant.reshape(-1, indices.static_dim(-1))
    return len(np.unique(rows, axis=0)) == len(rows)


@writes(ops.ScatterNd, "ScatterND", "ScatterElements")
def write_scatter_nd(op: ops.ScatterNd, x: Value, indices: Value, updates: Value) -> Value:
    if op.reduction == "none" and (target().source == "onnx" or _is_without_repeats(indices)):
        return emit("ScatterND", x, indices, updates)
    depth, shape = ops.dim(indices, -1), ops.shape_of(x)
    height, width = ops.Prod()(shape[:depth]), ops.Prod()(shape[depth:])
    if depth.content != (1,):
        indices = ops.GatherNd()(ops.reshape(ops.arange(height), shape[:depth]), indices)
    indices = ops.reshape(indices, [ops.size_of(indices), 1])
    rows = [ops.dim(indices, 0), width]
    found = ops.ScatterElements(reduction=op.reduction)(
        ops.reshape(x, [height, width]), ops.BroadcastTo()(indices, rows), ops.reshape(updates, rows)
    )
    return ops.reshape(found, shape)


@writes(ops.ScatterElements, "ScatterElements")
def write_scatter_elements(op: ops.ScatterElements, x: Value, indices: Value, updates: Value) -> Value:
    if op.reduction == "none":
        return emit("ScatterElements", x, indices, updates, axis=op.axis)
    if x.dtype == BOOL or (is_float(x.dtype) and x.dtype.itemsize < FLOAT32.itemsize):  # these have no reductions
        return ops.cast(op(ops.cast(x, FLOAT32), indices, ops.cast(updates, FLOAT32)), x.dtype)
    if target().opset < _REDUCTIONS[op.reduction][0]:
        return _one_by_one(op, x, ops.cast(indices, INT64), updates)
    found = emit("ScatterElements", x, indices, updates, axis=op.axis, reduction=op.reduction)
    if op.reduction in ("add", "mul") or not is_float(x.dtype) or target().source == "onnx":
        return found
    # ONNX Runtime lets a later number replace NaN. A sum of only the NaNs keeps it.
    x_nans, update_nans = (ops.Where()(ops.IsNan()(value), value, 0) for value in (x, updates))
    nans = op.replace(reduction="add")(x_nans, indices, update_nans)
    return ops.Where()(ops.IsNan()(nans), nans, found)


def _one_by_one(op: ops.ScatterElements, x: Value, indices: Value, updates: Value) -> Value:
    """Within one slice on the axis, no two updates meet."""

    def apply_slice(step: Value, x: Value) -> Value:
        at, amounts = (ops.Gather(axis=op.axis)(value, [step]) for value in (indices, updates))
        combined = _REDUCTIONS[op.reduction][1]()(ops.GatherElements(axis=op.axis)(x, at), amounts)
        return op.replace(reduction="none")(x, at, combined)

    return ops.repeat(ops.dim(indices, op.axis), apply_slice, [x])[0]
