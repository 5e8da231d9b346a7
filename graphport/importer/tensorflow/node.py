"""A node as its mapping sees it, checked against its op's definition."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.tensorflow_schema import op_defs
from graphport.formats.tensorflow_tensors import DTYPE_NUMBERS, RESOURCE, VARIANT, Function, decode_attribute
from graphport.importer.tensorflow.body import BodyNode
from graphport.ir import STRING, TensorType, Value
from graphport.mappings.tensorflow.resources import StatefulNode

if TYPE_CHECKING:
    from graphport.importer.tensorflow.translator import Translator


@cache
def _attributes_to_read(kind: str) -> dict[str, Any]:
    """Name -> default. Dtypes and list lengths are left out: the inputs and the check of the outputs cover them."""
    definition = op_defs()[kind]
    lengths = {argument.number_attr for argument in (*definition.input_arg, *definition.output_arg)}
    return {a.name: a.default_value for a in definition.attr if "type" not in a.type and a.name not in lengths}


@cache
def _inputs_of(kind: str) -> tuple[int, list[str]]:
    """The number of single inputs, and for each list of inputs the attribute that gives its length."""
    lengths = [argument.number_attr or argument.type_list_attr for argument in op_defs()[kind].input_arg]
    return lengths.count(""), list(filter(None, lengths))


@cache
def _takes_strings(kind: str) -> bool:
    definition, text = op_defs()[kind], DTYPE_NUMBERS[STRING]
    allowed = {attribute.name: attribute.allowed_values.list.type for attribute in definition.attr}
    choices = [[a.type] if a.type else allowed[a.type_attr or a.type_list_attr] for a in definition.input_arg]
    return any(not dtypes or {text, RESOURCE, VARIANT} & {*dtypes} for dtypes in choices)


class Node(StatefulNode):
    def __init__(self, translator: Translator, node: BodyNode, definition: Any, scope: str) -> None:
        self.kind, self.name, self.version = node.kind, scope + node.name, translator.producer
        self.resources = translator.resources
        self.dtypes = [dtype for dtypes in node.output_dtypes(definition).values() for dtype in dtypes]
        self.output_count = len(self.dtypes)
        self._translator, self._node, self._definition = translator, node, definition
        self._read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        found = self._node.attribute(key, self._definition)
        return default if found is None else decode_attribute(found, self._translator.payloads)

    def __getitem__(self, key: str) -> Any:
        if (found := self.get(key, self)) is self:
            raise GraphportError(f"it lacks its attribute {key!r}")
        return found

    def attribute_names(self) -> list[str]:
        return sorted(self._node.attributes)

    def call(self, function: Function, inputs: Sequence[Value]) -> list[Value]:
        return self._translator.call(function, inputs, f"{self.name}/")

    def check_inputs(self, inputs: Sequence[Value]) -> None:
        expected, lengths = _inputs_of(self.kind)
        for key in lengths:
            length = self[key]
            expected += len(length) if isinstance(length, tuple) else length
        if len(inputs) != expected:
            raise GraphportError(f"it has {len(inputs)} inputs where it needs {expected}; the graph is damaged.")
        if not _takes_strings(self.kind):
            for value in inputs:
                if isinstance(value.type, TensorType) and value.dtype.hasobject and not self.resources.find(value):
                    raise GraphportError("it is given strings, and takes only numbers; the graph is damaged.")

    def check_attributes(self) -> None:
        for key, default in _attributes_to_read(self.kind).items():
            if key not in self._read and key in self._node.attributes and self._node.attributes[key] != default:
                raise UnsupportedError(f"{key}={self.get(key)!r} is not supported")
