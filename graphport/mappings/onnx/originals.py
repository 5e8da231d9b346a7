"""Giving a node of an ONNX source back as it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx

from graphport.errors import UnsupportedError
from graphport.formats.onnx_kernels import stops_running
from graphport.formats.onnx_schemas import Schema, find_schema, keeps_meaning
from graphport.ir import INT64, Results, Value, constant
from graphport.mappings import emit_all, result_types, target
from graphport.mappings.onnx import writes
from graphport.mappings.table import SourceNode
from graphport.ops.opaque import ABSENT, Opaque, Original, RandomOriginal, is_untyped


class OnnxNode(SourceNode):
    domain: str
    op_type: str
    schema: Schema | None
    gaps: tuple[int, ...]  # the positions of outputs that are left out

    def spread(self, inputs: Sequence[Value]) -> list[Value]:
        """The inputs that the node has, with ABSENT for those that it leaves out."""
        raise NotImplementedError

    def portable_attributes(self, inputs: Sequence[Value]) -> tuple[dict[str, Any], list[Value]]:
        """The attributes in a form that another model can hold, and the outer values that graphs among them read."""
        raise NotImplementedError


@writes(Original)
@writes(RandomOriginal)
def write_original(op: Original, *inputs: Value) -> Results | None:
    node: OnnxNode = op.node
    schema = node.schema if node.domain else find_schema(node.op_type, target().opset)
    assert node.schema is not None
    if schema is None or (not node.domain and stops_running(node.op_type, node.version, target().opset)):
        return None
    operands, (attributes, captured) = node.spread(inputs), node.portable_attributes(inputs)
    extras: dict[str, Any] = {"gaps": node.gaps, "captures": len(captured)}
    if schema.since != node.schema.since:
        if not _move_to(schema, node, operands, attributes):
            return None
        if not any(map(is_untyped, [*[value.type for value in inputs], *result_types()])):
            try:
                return emit_all(node.op_type, *operands, *captured, **extras, **attributes)
            except UnsupportedError:
                return None
    settings: dict[str, Any] = {"attributes": tuple(attributes.items()), "types": tuple(result_types())} | extras
    return Opaque(kind=node.op_type, domain=node.domain, **settings).apply(*operands, *captured)


def _move_to(new: Schema, node: OnnxNode, operands: list[Value], attributes: dict[str, Any]) -> bool:
    """Change the inputs and attributes to suit another version of the op; false if that cannot be done."""
    old = node.schema
    assert old is not None
    if not keeps_meaning(node.op_type, old, new):
        return False
    if old.input_names[: len(operands)] != new.input_names[: len(operands)]:
        return False
    for key, setting in (old.defaults | attributes).items():
        is_default = key not in attributes or _equals(setting, old.defaults.get(key))
        if key in new.attribute_types:
            if not _equals(setting, new.defaults.get(key)):
                attributes[key] = setting
        elif key in new.input_names and setting.type == onnx.AttributeProto.INTS:  # such as axes
            position = new.input_names.index(key)
            operands += [ABSENT] * (position + 1 - len(operands))
            operands[position] = constant(list(attributes.pop(key, setting).ints), INT64)
        elif is_default and key not in new.input_names:
            attributes.pop(key, None)
        else:
            return False
    if "num_outputs" in new.attribute_types and len(operands) == 1:  # a Split into equal parts
        attributes["num_outputs"] = node.output_count
    has_all = new.required <= attributes.keys() and len(operands) in new.input_counts
    return has_all and node.output_count in new.output_counts and not new.definition.deprecated


def _equals(setting: Any, default: Any) -> bool:
    read = onnx.helper.get_attribute_value
    return isinstance(setting, onnx.AttributeProto) and default is not None and read(setting) == read(default)
