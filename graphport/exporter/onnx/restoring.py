"""Putting back what an ONNX source said beyond its computation: names, descriptions and declared shapes."""

from __future__ import annotations

from typing import Any

import onnx

from graphport.formats.onnx_source import OnnxSource
from graphport.formats.onnx_tensors import decode_type, encode_type
from graphport.ir import Graph, TensorType, Type, Value
from graphport.ops.opaque import is_untyped

_MODEL_FIELDS = ("producer_name", "producer_version", "domain", "model_version", "doc_string", "metadata_props")
_DESCRIPTION = ("doc_string", "metadata_props")
_FIRST_IR_WITH_INNER_METADATA = 10


def restore(model: Any, graph: Graph, source: OnnxSource, names: dict[Value, str]) -> None:
    """Change `model`, which was written from `graph` with these `names` for its values."""
    old, new = source.model.graph, model.graph
    _copy_fields(source.model, model, _MODEL_FIELDS)
    _copy_fields(old, new, ("name", *_DESCRIPTION))
    nodes = _restore_nodes(new, source.nodes)
    _restore_declarations(new, graph, source, names)
    weights = {tensor.name: tensor for tensor in old.initializer}
    for tensor in new.initializer:
        if tensor.name in weights:
            _copy_fields(weights[tensor.name], tensor, _DESCRIPTION)

    infos = [*new.input, *new.output, *new.value_info]
    if any(part.metadata_props for part in (new, *nodes, *infos, *new.initializer)):
        model.ir_version = max(model.ir_version, _FIRST_IR_WITH_INNER_METADATA)
    elements = [*[info.type.tensor_type.elem_type for info in infos], *[t.data_type for t in new.initializer]]
    if max(elements) > onnx.TensorProto.BFLOAT16:  # each later type came with an IR version of its own
        model.ir_version = max(model.ir_version, source.model.ir_version)


def _copy_fields(old: Any, new: Any, fields: tuple[str, ...]) -> None:
    for field in fields:
        setting = getattr(old, field)
        if isinstance(setting, str | int):
            if setting:
                setattr(new, field, setting)
        elif setting and not isinstance(setting, bytes):  # bytes are text that is damaged
            getattr(new, field).extend(setting)


def _restore_nodes(graph: Any, sources: dict[str, Any]) -> list[Any]:
    """A node that makes what a source node made takes over its name. Returns those nodes."""
    restored, taken = [], set()
    for node in graph.node:
        node.ClearField("name")
        if old := next((sources[name] for name in node.output if name in sources), None):
            _copy_fields(old, node, _DESCRIPTION if old.name in taken else ("name", *_DESCRIPTION))
            taken.add(old.name)
            restored.append(node)
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                restored += _restore_nodes(attribute.g, sources)
    return restored


def _restore_declarations(new: Any, graph: Graph, source: OnnxSource, names: dict[Value, str]) -> None:
    """Declared shapes hold only while the inputs are the ones for which they were declared."""
    old = source.model.graph
    declared = {info.name: info for info in (*old.value_info, *old.output, *old.input)}
    is_kept = [source.input_types.get(str(value.name)) == value.type for value in graph.inputs]
    for info, value, may_hold in zip(
        [*new.input, *new.output], [*graph.inputs, *graph.outputs], [*is_kept, *[all(is_kept)] * len(graph.outputs)]
    ):
        if info.name in declared:
            _copy_fields(declared[info.name], info, _DESCRIPTION)
            if is_untyped(value.type) or (may_hold and _describes(decode_type(declared[info.name].type), value.type)):
                info.type.CopyFrom(declared[info.name].type)
    outputs = set(graph.outputs)
    inner = {names[value]: value for node in graph.nodes for value in node.outputs if value not in outputs}
    holds = all(is_kept)
    for name, value in inner.items():
        if name in declared and holds and _describes(decode_type(declared[name].type), value.type):
            new.value_info.append(declared[name])
        elif getattr(value.op, "domain", "") and not is_untyped(value.type):  # nothing else tells this type
            encode_type(value.type, new.value_info.add(name=name).type, {})


def _describes(declared: Any, inferred: Type, is_element: bool = False) -> bool:
    """Whether a declared type agrees with what is known, and has a shape where the standard asks for one."""
    if not isinstance(inferred, TensorType):
        return type(declared) is type(inferred) and _describes(declared.element, inferred.element, is_element=True)
    if not isinstance(declared, TensorType) or declared.dtype != inferred.dtype:
        return False
    if declared.shape is None or inferred.shape is None:
        return is_element or inferred.shape is None
    pairs = zip(declared.shape, inferred.shape)
    fits = all(told == size for told, size in pairs if isinstance(told, int) and isinstance(size, int))
    return fits and len(declared.shape) == len(inferred.shape)
