"""Scatters, and what happens to indices that are out of range.

An op that changes a variable reads here as a function from the variable's value to its new value.
"""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import INT64, Value, highest, is_float, lowest
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads

_REDUCTIONS = {"Update": "none", "Add": "add", "Sub": "add", "Mul": "mul", "Max": "max", "Min": "min"}


def _valid_indices(node: SourceNode, x: Value, indices: Value) -> Value | None:
    """Which coordinates are inside `x`, if the node ignores the others."""
    policy = node.get("bad_indices_policy", "")
    if policy in ("", "DEFAULT", "ERROR"):
        return None
    if policy != "IGNORE":
        raise UnsupportedError(f"bad_indices_policy={policy!r} is not supported")
    indices = ops.cast(indices, INT64)
    return ops.AllOf(axes=(-1,))((indices >= 0) & (indices < ops.shape_of(x)[: ops.dim(indices, -1)]))


def _only(valid: Value, x: Value) -> Value:
    return ops.GatherNd()(x[None], ops.NonZero()(valid[None]))


@reads("GatherNd", op=ops.GatherNd)
def read_gather_nd(node: SourceNode, x: Value, indices: Value) -> Value:
    if (valid := _valid_indices(node, x, indices)) is None:
        return ops.GatherNd()(x, indices)
    shape = [ops.shape_of(valid), ops.shape_of(x)[ops.dim(indices, -1) :]]
    zeros, found = ops.full(shape, ops.zero(x.dtype)), ops.GatherNd()(x, _only(valid, indices))
    return ops.squeeze(ops.ScatterNd()(zeros[None], ops.NonZero()(valid[None]), found), 0)


def _scatter(node: SourceNode, action: str, x: Value, indices: Value, updates: Value) -> Value:
    node.ignore("use_locking")
    if (valid := _valid_indices(node, x, indices)) is not None:
        indices, updates = _only(valid, indices), _only(valid, updates)
    if action == "Div":
        return x / ops.ScatterNd(reduction="mul")(ops.ones_like(x), indices, updates)
    if action == "Sub":
        updates = 0 - updates
    elif action in ("Max", "Min") and is_float(x.dtype):  # an update that is NaN changes nothing
        updates = ops.Where()(ops.IsNan()(updates), (lowest if action == "Max" else highest)(x.dtype), updates)
    return ops.ScatterNd(reduction=_REDUCTIONS[action])(x, indices, updates)


@reads("ScatterNd", op=ops.ScatterNd)
def read_scatter_nd(node: SourceNode, indices: Value, updates: Value, shape: Value) -> Value:
    return _scatter(node, "Add", ops.full(shape, ops.zero(updates.dtype)), indices, updates)


@reads("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", op=ops.ScatterNd)
@reads("TensorScatterMax", "TensorScatterMin", op=ops.ScatterNd)
@reads("ScatterNdUpdate", "ScatterNdAdd", "ScatterNdSub", "ScatterNdMax", "ScatterNdMin", op=ops.ScatterNd)
def read_scatter_at_coordinates(node: SourceNode, x: Value, indices: Value, updates: Value) -> Value:
    return _scatter(node, node.kind.partition("Scatter")[2].removeprefix("Nd"), x, indices, updates)


@reads("ScatterUpdate", "ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv", op=ops.ScatterNd)
@reads("ScatterMax", "ScatterMin", op=ops.ScatterNd)
def read_scatter_of_rows(node: SourceNode, x: Value, indices: Value, updates: Value) -> Value:
    updates = ops.full([ops.shape_of(indices), ops.shape_of(x)[1:]], updates)  # it may be one scalar
    return _scatter(node, node.kind.partition("Scatter")[2], x, indices[..., None], updates)
