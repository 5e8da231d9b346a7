"""What the ONNX standard says of an op at one opset."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import onnx

from graphport.formats.onnx_tensors import decode_type, encode_type
from graphport.ir import Type
from graphport.ops.opaque import UNTYPED

# Opsets at which an op's meaning changed while its attributes and inputs kept their names and defaults.
_CHANGES = {
    "BatchNormalization": (7, 14),
    "Dropout": (7,),
    "GridSample": (20,),
    "GroupNormalization": (21,),
    "Hardmax": (13,),
    "LogSoftmax": (13,),
    "PRelu": (7,),
    "RoiAlign": (16,),
    "Softmax": (13,),
}


class Schema(NamedTuple):
    since: int
    attribute_types: dict[str, int]
    defaults: dict[str, Any]  # AttributeProtos
    required: frozenset[str]  # attributes
    input_names: tuple[str, ...]
    required_inputs: tuple[int, ...]
    input_counts: range
    output_counts: range
    has_body: bool
    definition: Any


@cache
def find_schema(kind: str, opset: int, domain: str = "") -> Schema | None:
    if not (isinstance(kind, str) and 0 < opset < 2**31 and onnx.defs.has(kind, opset, domain)):
        return None
    definition: Any = onnx.defs.get_schema(kind, opset, domain)
    attributes, optional = definition.attributes, onnx.defs.OpSchema.FormalParameterOption.Optional
    return Schema(
        definition.since_version,
        {key: int(attribute.type) for key, attribute in attributes.items()},
        {key: attribute.default_value for key, attribute in attributes.items() if attribute.default_value.type},
        frozenset(key for key, attribute in attributes.items() if attribute.required),
        tuple(parameter.name for parameter in definition.inputs),
        tuple(index for index, parameter in enumerate(definition.inputs) if parameter.option != optional),
        range(definition.min_input, definition.max_input + 1),
        range(definition.min_output, definition.max_output + 1),
        bool(definition.has_function or definition.has_context_dependent_function),
        definition,
    )


def function_body(schema: Schema, opset: int, node: Any, types: Sequence[Type | None]) -> Any:
    """The FunctionProto by which the standard defines this node, or None if it has none for these types."""
    definition = schema.definition
    versions = definition.function_opset_versions or definition.context_dependent_function_opset_versions
    version = max([v for v in versions if v <= opset], default=min(versions))
    try:
        if definition.has_function:
            data = definition.get_function_with_opset_version(version)
        else:
            messages = [_type_message(type).SerializeToString() for type in types]
            data = definition.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), messages
            )
    except (ValueError, RuntimeError, onnx.shape_inference.InferenceError):
        return None
    function = onnx.FunctionProto.FromString(data)
    if function.node and not function.opset_import:
        function.opset_import.add(domain="", version=version)
    return function if function.node else None


def infer_outputs(schema: Schema, node: Any, types: dict[str, Type]) -> list[Type]:
    """What the standard's own inference can tell of the outputs that the node has."""
    try:
        messages = {name: _type_message(type) for name, type in types.items()}
        found = onnx.shape_inference.infer_node_outputs(schema.definition, node, messages)
    except (ValueError, RuntimeError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        found = {}
    return [decode_type(found[name]) if name in found else UNTYPED for name in node.output if name]


def _type_message(type: Type | None) -> Any:
    message = onnx.TypeProto()
    if type is not None:
        encode_type(type, message, {})
    return message


def keeps_meaning(kind: str, source: Schema, target: Schema) -> bool:
    """Whether a node that fits both versions of an op means the same in each."""
    if source.since <= target.since:
        return not any(source.since < change <= target.since for change in _CHANGES.get(kind, ()))
    # A later version may allow more values of an attribute, so its whole description must be the same.
    return _description(source) == _description(target)


def _description(schema: Schema) -> list[str]:
    attributes = schema.definition.attributes
    return [schema.definition.doc, *[attributes[key].description for key in sorted(attributes)]]
