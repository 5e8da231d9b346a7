"""Lookup tables. Each is a vector of keys and one value for each."""

from __future__ import annotations

import os
from functools import partial

import numpy as np

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.files import file_beside, map_file
from graphport.ir import STRING, DType, Results, TensorType, Value, constant
from graphport.mappings.tensorflow import reads
from graphport.mappings.tensorflow.resources import Cell, Load, Resource, StatefulNode
from graphport.ops.sorting import Unique
from graphport.ops.tables import Find, Lookup

_WHOLE_LINE, _LINE_NUMBER = -2, -1


def _both(*kinds: str) -> tuple[str, ...]:
    return tuple(kind + version for kind in kinds for version in ("", "V2"))


TABLE_INITIALIZERS = frozenset(_both("InitializeTable", "InitializeTableFromTextFile", "LookupTableImport"))
TABLE_WRITES = TABLE_INITIALIZERS | {*_both("LookupTableInsert"), "LookupTableRemoveV2"}


def _stored(table: Resource, saved: list[Load] | None, is_mutable: bool, part: int) -> Value:
    cell = table.cells[part]
    if saved and len(saved) == 2:
        return _entries(table, *[load() for load in saved])[part]
    if saved is not None or not is_mutable:
        raise UnsupportedError("nothing in the model fills its table; keep the table's initializer in the graph")
    return constant(np.zeros([size or 0 for size in cell.type.shape or ()], cell.type.dtype))


def _entries(table: Resource, keys: Value, values: Value) -> tuple[Value, Value]:
    """`keys` as a vector and `values` as rows, without a dense table's free buckets."""
    keys = ops.reshape(keys, [-1])
    values = ops.reshape(values, [ops.dim(keys, 0), *(table.cells[1].type.shape or ())[1:]])
    for vacant in table.vacant_keys:
        keys, values = _without(keys, values, vacant)
    return keys, values


def _without(keys: Value, values: Value, unwanted: Value) -> tuple[Value, Value]:
    kept = ops.reshape(ops.NonZero()(Find()(keys, ops.reshape(unwanted, [-1])) < 0), [-1])
    return ops.Gather()(keys, kept), ops.Gather()(values, kept)


def _read(node: StatefulNode, handle: Value) -> list[Value]:
    return [node.resources.read(cell) for cell in node.resources.cells(handle, 2)]


def _write(node: StatefulNode, handle: Value, *parts: Value) -> Results:
    for cell, part in zip(node.resources.cells(handle, 2), parts):
        node.resources.write(cell, part)
    return []


def _table(node: StatefulNode, handle: Value) -> Resource:
    return Resource(node.resources.cells(handle, 2))


@reads(*_both("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"), op=Lookup)
@reads("AnonymousHashTable", "AnonymousMutableHashTable", "AnonymousMutableHashTableOfTensors", op=Lookup)
def read_table(node: StatefulNode, *vacant_keys: Value) -> Value:
    node.ignore("container", "use_node_name_sharing", "initial_num_buckets", "max_load_factor")
    if any(key.size != 1 for key in vacant_keys):
        raise UnsupportedError("the keys of a table must be scalars")
    keys = Cell(f"{node.name}/keys", TensorType(node["key_dtype"], (None,)))
    values = Cell(f"{node.name}/values", TensorType(node["value_dtype"], (None, *(node.get("value_shape") or ()))))
    handle, table = node.resources.handle(node.resource_key, Resource((keys, values), vacant_keys=vacant_keys))
    saved = node.resources.saved.get(node.resource_key)
    for part, cell in enumerate(node.resources.cells(handle, 2)):
        node.resources.loaders.setdefault(cell, partial(_stored, table, saved, "Mutable" in node.kind, part))
    return handle


@reads(*_both("InitializeTable", "LookupTableImport"))
def read_import(node: StatefulNode, handle: Value, keys: Value, values: Value) -> Results:
    return _write(node, handle, *_entries(node.resources.find(handle) or _table(node, handle), keys, values))


@reads(*_both("InitializeTableFromTextFile"))
def read_text_file(node: StatefulNode, handle: Value, filename: Value) -> Results:
    name, model_path = os.fsdecode(filename.constant.item()), node.resources.model_path
    if model_path:  # outside a SavedModel, a graph has the full path that it was built with
        name = name.removeprefix(os.path.join(model_path.absolute().parent, ""))
    text = bytes(map_file(file_beside(model_path, name, "An asset")))
    lines = text.replace(b"\r", b"").removesuffix(b"\n").split(b"\n") if text else []
    if node["vocab_size"] > len(lines):
        raise GraphportError(f"{name!r} has {len(lines)} lines, not {node['vocab_size']}. Copy or download it again.")
    lines = lines[: node["vocab_size"]] if node["vocab_size"] >= 0 else lines
    delimiter, offset = os.fsencode(node["delimiter"]), node["offset"]

    def column(index: int, dtype: DType) -> Value:
        if index == _LINE_NUMBER:
            return constant(np.arange(len(lines)) + offset, dtype)
        fields = lines if index == _WHOLE_LINE else [line.split(delimiter)[index] for line in lines]
        if dtype == STRING:
            return constant(fields, STRING)
        return constant([float(field) if dtype.kind == "f" else int(field) + offset for field in fields], dtype)

    keys, values = node.resources.cells(handle, 2)
    try:
        parts = column(node["key_index"], keys.type.dtype), column(node["value_index"], values.type.dtype)
    except (IndexError, ValueError, OverflowError) as error:
        raise GraphportError(f"the lines of {name!r} do not fit the table: {error}") from error
    return _write(node, handle, *parts)


@reads(*_both("LookupTableFind"), op=Lookup)
def read_find(node: StatefulNode, handle: Value, queries: Value, default: Value) -> Value:
    return Lookup()(queries, *_read(node, handle), default)


@reads(*_both("LookupTableSize"))
def read_size(node: StatefulNode, handle: Value) -> Value:
    return ops.dim(Unique().apply(_read(node, handle)[0])[0], 0)


@reads(*_both("LookupTableInsert"))
def read_insert(node: StatefulNode, handle: Value, keys: Value, values: Value) -> Results:
    keys, values = _entries(_table(node, handle), keys, values)
    old_keys, old_values = _read(node, handle)
    old = _without(old_keys, old_values, keys)
    return _write(node, handle, *[ops.concat(pair, 0) for pair in zip(old, (keys, values))])


@reads("LookupTableRemoveV2")
def read_remove(node: StatefulNode, handle: Value, unwanted: Value) -> Results:
    keys, values = _read(node, handle)
    return _write(node, handle, *_without(keys, values, unwanted))
