"""Variables, by handle and by TensorFlow 1's references."""

from __future__ import annotations

from functools import partial

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.tensorflow_tensors import FIRST_PRODUCER_WITH_SCALAR_SHAPES
from graphport.ir import Results, TensorType, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, table
from graphport.mappings.tensorflow.indexing import batched_gather
from graphport.mappings.tensorflow.resources import Cell, Load, Resource, StatefulNode
from graphport.mappings.tensorflow.scatter import read_gather_nd
from graphport.mappings.tensorflow.slicing import strided_key

_SCATTERS = [f"Scatter{action}" for action in ("Update", "Add", "Sub", "Mul", "Div", "Max", "Min")] + [
    f"ScatterNd{action}" for action in ("Update", "Add", "Sub", "Max", "Min")
]
# Their readers map the old value to the new one.
REFERENCE_UPDATES = frozenset(["AssignAdd", "AssignSub", "StridedSliceAssign", *_SCATTERS])
REFERENCE_WRITES = REFERENCE_UPDATES | {"Assign"}
_HANDLE_UPDATES = {f"Resource{kind}": kind for kind in (*_SCATTERS, "StridedSliceAssign")} | {
    "AssignAddVariableOp": "AssignAdd",
    "AssignSubVariableOp": "AssignSub",
}
VARIABLE_WRITES = REFERENCE_WRITES | {"AssignVariableOp", *_HANDLE_UPDATES}


def _stored(cell: Cell, saved: list[Load] | None) -> Value:
    if not saved:
        raise UnsupportedError(
            "the model holds no value for this variable; name the SavedModel folder, or the checkpoint with its "
            ".meta file, or freeze the graph in TensorFlow first"
        )
    value, shape = saved[0](), cell.type.shape
    fits = shape is None or len(shape) == value.rank and all(a in (None, b) for a, b in zip(shape, value.shape))
    if value.dtype != cell.type.dtype or not fits:
        raise GraphportError(
            f"the variable {cell.name!r} is {cell.type}, but the checkpoint has {value.type}. "
            "Use the checkpoint that was saved with this graph."
        )
    value.name = f"{cell.name}:0"
    return value


def _variable(node: StatefulNode, handle: Value) -> Cell:
    return node.resources.cells(handle, 1)[0]


def _value(node: StatefulNode, handle: Value) -> Value:
    return node.resources.read(_variable(node, handle))


@reads("VarHandleOp", "Variable", "VariableV2")
def read_variable(node: StatefulNode) -> Value:
    node.ignore("container", "debug_name", "allowed_devices")
    is_open = node.kind == "Variable" or node.version < FIRST_PRODUCER_WITH_SCALAR_SHAPES
    shape = node["shape"] or None if is_open else node["shape"]
    if isinstance(node["dtype"], int):
        raise UnsupportedError("a variable must hold a plain tensor")
    resources, is_reference = node.resources, node.kind != "VarHandleOp"
    fresh = Resource((Cell(node.name, TensorType(node["dtype"], shape)),), is_reference)
    handle, resource = resources.handle(node.resource_key, fresh)
    resources.loaders.setdefault(
        resource.cells[0], partial(_stored, resource.cells[0], resources.saved.get(node.resource_key))
    )
    return _value(node, handle) if is_reference and not resources.has_references else handle


@reads("ReadVariableOp")
def read_value(node: StatefulNode, handle: Value) -> Value:
    return _value(node, handle)


@reads("VariableShape", op=ops.ShapeOf)
def read_variable_shape(node: StatefulNode, handle: Value) -> Value:
    return ops.shape_of(_value(node, handle))


@reads("VarIsInitializedOp", "IsVariableInitialized")
def read_is_initialized(node: StatefulNode, handle: Value) -> Value:
    if node.resources.find(handle):
        _value(node, handle)  # refuses if there is none
    return constant(True)


@reads("DisableCopyOnRead")
def read_memory_hint(node: SourceNode, handle: Value) -> Results:
    return []


@reads("ResourceGather", op=ops.Gather)
def read_resource_gather(node: StatefulNode, handle: Value, indices: Value) -> Value:
    node.ignore("validate_indices")
    batch_dims = node["batch_dims"] + indices.rank if node["batch_dims"] < 0 else node["batch_dims"]
    return batched_gather(_value(node, handle), indices, batch_dims, batch_dims)


@reads("ResourceGatherNd", op=ops.GatherNd)
def read_resource_gather_nd(node: StatefulNode, handle: Value, indices: Value) -> Value:
    return read_gather_nd(node, _value(node, handle), indices)


@reads("Assign", "AssignVariableOp")
def read_assign(node: StatefulNode, handle: Value, value: Value) -> Results:
    node.ignore("validate_shape", "use_locking")
    node.resources.write(_variable(node, handle), node.resources.dereference(value))
    return [handle][: node.output_count]


@reads("AssignAdd", "AssignSub", op=(ops.Add, ops.Sub))
def read_increment(node: SourceNode, old: Value, change: Value) -> Value:
    node.ignore("use_locking")
    return old + change if "Add" in node.kind else old - change


@reads("StridedSliceAssign", "TensorStridedSliceUpdate", op=ops.ScatterNd)
def read_slice_update(node: SourceNode, old: Value, begin: Value, end: Value, strides: Value, part: Value) -> Value:
    positions = ops.reshape_like(ops.arange(ops.size_of(old)), old)[strided_key(node, begin, end, strides)]
    updates = ops.reshape(ops.full(ops.shape_of(positions), part), [-1])
    return ops.reshape_like(ops.ScatterNd()(ops.reshape(old, [-1]), ops.reshape(positions, [-1, 1]), updates), old)


@reads(*_HANDLE_UPDATES)
def read_update(node: StatefulNode, handle: Value, *inputs: Value) -> Results:
    update = table.readers[_HANDLE_UPDATES[node.kind]][0].read
    node.resources.write(_variable(node, handle), update(node, _value(node, handle), *inputs))
    return []
