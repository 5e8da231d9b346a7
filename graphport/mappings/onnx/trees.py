"""ONNX-ML's TreeEnsemble, as a loop that takes every row one step down every tree at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import BOOL, INT64, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads

_COMPARISONS = (ops.LessEqual, ops.Less, ops.GreaterEqual, ops.Greater, ops.Equal, ops.NotEqual)  # by node mode
_MEMBER = 6  # the mode of a node that tests for a set of values
_AVERAGE, _SUM, _MIN, _MAX = range(4)


def _look_up(table: Any, index: Value, dtype: Any = INT64) -> Value:
    return ops.Gather()(constant(table, dtype), index)


def _member_sets(node: SourceNode) -> np.ndarray:
    """A row per node, filled up with NaN. The attribute lists the sets in order, each ended by a NaN."""
    values = node.get("membership_values", np.zeros(0))
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    rows = np.full((len(node["nodes_modes"]), max(1, *map(len, sets))), np.nan)
    for index, members in zip(np.flatnonzero(node["nodes_modes"] == _MEMBER), sets):
        rows[index, : len(members)] = members
    return rows


def _leaves(node: SourceNode, x: Value) -> Value:
    """The leaf that each row reaches in each tree. While walking, leaf `i` is written as `-1 - i`."""
    modes, sets = node["nodes_modes"], _member_sets(node)
    when_missing = node.get("nodes_missing_value_tracks_true") or np.zeros(len(modes))
    children = [
        np.where(node[f"nodes_{side}leafs"], -1 - np.array(node[f"nodes_{side}nodeids"]), node[f"nodes_{side}nodeids"])
        for side in ("true", "false")
    ]

    def step(_: Value, position: Value) -> list[Value]:
        here = ops.Maximum()(position, 0)
        feature = ops.GatherElements(axis=1)(x, _look_up(node["nodes_featureids"], here))
        split, holds = _look_up(node["nodes_splits"], here, x.dtype), _look_up(when_missing, here, BOOL)
        is_missing, mode = ops.IsNan()(feature), _look_up(modes, here)
        holds &= is_missing
        for number in np.unique(modes).tolist():
            if number == _MEMBER:
                test = ops.AnyOf(axes=(-1,))(ops.Equal()(feature[..., None], _look_up(sets, here, x.dtype)))
            else:
                test = _COMPARISONS[number]()(feature, split)
            holds |= test & ops.Equal()(mode, number) & ~is_missing
        position = ops.Where()(position < 0, position, ops.Where()(holds, *[_look_up(c, here) for c in children]))
        return [ops.AnyOf()(position >= 0), position]

    roots = ops.BroadcastTo()(constant(node["tree_roots"], INT64), [ops.dim(x, 0), len(node["tree_roots"])])
    return -1 - ops.loop(step, [roots], limit=len(modes))[0]


@reads("ai.onnx.ml.TreeEnsemble", op=ops.While)
def read_tree_ensemble(node: SourceNode, x: Value) -> Value:
    if node["post_transform"]:
        raise UnsupportedError("the standard and ONNX Runtime give post_transform different meanings")
    node.ignore("nodes_hitrates")
    leaves, aggregate = _leaves(node, x), node["aggregate_function"]
    targets, weights = _look_up(node["leaf_targetids"], leaves), _look_up(node["leaf_weights"], leaves, x.dtype)
    scores = ops.full([ops.dim(x, 0), node["n_targets"]], 0, x.dtype)
    if aggregate in (_MIN, _MAX):  # each target that a tree reaches starts from one of its own weights
        scores = ops.ScatterElements(axis=1)(scores, targets, weights)
    reduction = {_MIN: "min", _MAX: "max"}.get(aggregate, "add")
    scores = ops.ScatterElements(axis=1, reduction=reduction)(scores, targets, weights)
    return scores / len(node["tree_roots"]) if aggregate == _AVERAGE else scores
