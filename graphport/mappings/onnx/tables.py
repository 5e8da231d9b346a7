"""Tables, and the other ops of the domain ai.onnx.ml."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, STRING, Array, DType, TensorType, Value, constant, is_float, is_integer
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.ops.strings import strings
from graphport.ops.tables import Find, Lookup

# How LabelEncoder's attributes name each dtype, and what it gives for an unknown key unless told otherwise.
_SUFFIXES = {INT64: "int64", STRING: "string", FLOAT32: "float"}
_DEFAULTS = {INT64: -1, STRING: "_Unused", FLOAT32: -0.0}


def _as_constant(data: Any, dtype: DType) -> Value:
    return strings(data) if dtype == STRING else constant(data, dtype)


def _column(node: SourceNode, role: str) -> Value:
    if (tensor := node.get(f"{role}_tensor")) is not None:
        return constant(tensor)
    for dtype, suffix in _SUFFIXES.items():
        if (items := node.get(f"{role}_{suffix}s")) is not None:
            return _as_constant(items, dtype)
    raise GraphportError(f"it has no {role}")


def _default(node: SourceNode, dtype: DType) -> Value:
    given = {kind: node.get(f"default_{suffix}", _DEFAULTS[kind]) for kind, suffix in _SUFFIXES.items()}
    if (tensor := node.get("default_tensor")) is not None:
        return ops.reshape(constant(tensor), [])
    return _as_constant(given.get(dtype, -0.0 if is_float(dtype) else -1), dtype)


@reads("ai.onnx.ml.LabelEncoder", op=Lookup)
def read_label_encoder(node: SourceNode, x: Value) -> Value:
    if (classes := node.get("classes_strings")) is not None:  # the first version maps to and from positions
        columns = [strings(classes), ops.arange(len(classes))]
        keys, values = columns if x.dtype == STRING else columns[::-1]
    else:
        keys, values = _column(node, "keys"), _column(node, "values")
    found = Lookup()(x, keys, values, _default(node, values.dtype))
    if node.version >= 4 and is_float(keys.dtype) and np.isnan(keys.constant).any():  # NaN became a key like others
        return ops.Where()(ops.IsNan()(x), values[np.flatnonzero(np.isnan(keys.constant))[-1]], found)
    return found


@reads("ai.onnx.ml.CategoryMapper", op=Lookup)
def read_category_mapper(node: SourceNode, x: Value) -> Value:
    columns = [strings(node["cats_strings"]), constant(node["cats_int64s"], INT64)]
    keys, values = columns if x.dtype == STRING else columns[::-1]
    return Lookup()(x, keys, values, _default(node, values.dtype))


def _encode_labels(queries: Value, keys: Value, values: Array, default: Any) -> Value | None:
    if not (keys.is_constant and keys.size and (keys.dtype == STRING or is_integer(keys.dtype))):
        return None
    if keys.dtype != STRING:
        queries, keys = ops.cast(queries, INT64), ops.cast(keys, INT64)
    table = dict(zip(keys.constant.tolist(), values.tolist()))  # without repeats, on which runtimes disagree
    attributes = {
        f"keys_{_SUFFIXES[keys.dtype]}s": tuple(table),
        f"values_{_SUFFIXES[values.dtype]}s": tuple(table.values()),
        f"default_{_SUFFIXES[values.dtype]}": default,
    }
    out = TensorType(values.dtype, queries.tensor_type.shape)
    return emit("LabelEncoder", queries, out=out, domain="ai.onnx.ml", **attributes)


@writes(Find, "ai.onnx.ml.LabelEncoder")
def write_find(op: Find, queries: Value, keys: Value) -> Value | None:
    return _encode_labels(queries, keys, np.arange(keys.size or 0, dtype=INT64), -1)


@writes(Lookup, "ai.onnx.ml.LabelEncoder")
def write_lookup(op: Lookup, queries: Value, keys: Value, values: Value, default: Value) -> Value | None:
    if (
        not (values.is_constant and default.is_constant and values.dtype in _SUFFIXES)
        or values.rank > 1
        or default.rank
    ):
        return None
    return _encode_labels(queries, keys, values.constant, default.constant.item())


@reads("ai.onnx.ml.Binarizer", op=ops.Greater)
def read_binarizer(node: SourceNode, x: Value) -> Value:
    return ops.cast((x if is_float(x.dtype) else ops.cast(x, FLOAT32)) > node.get("threshold", 0.0), x.dtype)


@reads("ai.onnx.ml.ArrayFeatureExtractor", op=ops.Gather)
def read_array_feature_extractor(node: SourceNode, x: Value, indices: Value) -> Value:
    return ops.Gather(axis=-1)(x[None] if x.rank == 1 else x, ops.reshape(indices, [-1]))
