"""An ONNX node, as mappings and the exporter see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.onnx_external import Storage
from graphport.formats.onnx_schemas import find_schema, function_body, infer_outputs
from graphport.formats.onnx_tensors import decode_tensor, decode_type
from graphport.importer.onnx.body import Body, domain_of, node_name
from graphport.ir import INT64, Graph, Type, Value, as_list, close, constant, normalize_axis, trace
from graphport.mappings.onnx import table
from graphport.mappings.onnx.originals import OnnxNode
from graphport.ops.opaque import ABSENT, UNTYPED, is_untyped

if TYPE_CHECKING:
    from graphport.importer.onnx.translator import Scope, Translator

_Attribute = onnx.AttributeProto
_HINTS = ("consumed_inputs", "broadcast")  # before opset 7; they change no result


class UnreadAttribute(UnsupportedError):
    pass


def read_weight(tensor: Any, storage: Storage) -> Value:
    """A TensorProto or a SparseTensorProto. A large sparse one is filled in only when it is needed."""
    if isinstance(tensor, onnx.TensorProto):
        return constant(decode_tensor(tensor, storage))
    values, indices = (constant(decode_tensor(part, storage)) for part in (tensor.values, tensor.indices))
    shape, zero = constant(list(tensor.dims), INT64), ops.zero(values.dtype)
    normalize_axis(0, values.rank)
    if indices.rank == 2:
        return ops.ScatterNd()(ops.full(shape, zero), indices, values)
    flat = ops.full([ops.Prod()(shape)], zero)
    return ops.reshape(ops.ScatterNd()(flat, ops.expand_dims(indices, -1), values), shape)


class Subgraph:
    """A graph attribute. Calling it builds its nodes on these inputs."""

    def __init__(self, translator: Translator, body: Body, scope: Scope) -> None:
        self._translator, self._body, self._scope = translator, body, scope
        self.input_types = [scope.declared_type(body, name) for name in body.inputs]
        self.output_types = [scope.declared_type(body, name) for name in body.outputs]

    def __call__(self, *inputs: Value) -> list[Value]:
        if len(inputs) != len(self._body.inputs):
            raise GraphportError(f"its graph takes {len(self._body.inputs)} inputs, not {len(inputs)}")
        return self._translator.enter(self._body, self._scope.inner(), inputs)


class Node(OnnxNode):
    def __init__(self, translator: Translator, body: Body, index: int, scope: Scope) -> None:
        proto = body.nodes[index]
        # What its graphs read from outside. A scope of its own lets the node be built again on other values.
        self.captured_names = list(dict.fromkeys(body.reads[index][sum(map(bool, proto.input)) :]))
        scope = scope.inner() if self.captured_names else scope
        self._translator, self._proto, self._scope = translator, proto, scope
        self.domain, self.op_type = domain_of(proto), proto.op_type
        self.kind = f"{self.domain}.{self.op_type}" if self.domain else self.op_type
        self.name = f"{scope.prefix}{node_name(proto)}"
        if self.domain not in scope.opsets:
            raise GraphportError(f"Node {self.name!r} is of the domain {self.domain!r}, for which no opset is given.")
        self.version = scope.opsets[self.domain]
        self.schema = find_schema(self.op_type, self.version, self.domain)
        self.input_names, self.output_names = _trimmed(proto.input), _trimmed(proto.output)
        self.output_count = len(self.output_names)
        self.gaps = tuple([position for position, name in enumerate(self.output_names) if not name])
        self.attributes: dict[str, Any] = {}  # AttributeProtos, and Subgraphs
        for attribute in proto.attribute:
            if attribute.ref_attr_name:
                if attribute.ref_attr_name in scope.attributes:
                    self.attributes[attribute.name] = scope.attributes[attribute.ref_attr_name]
            elif attribute.type == _Attribute.GRAPH:
                self.attributes[attribute.name] = Subgraph(translator, body.nested[index, attribute.name], scope)
            else:
                self.attributes[attribute.name] = attribute
        self.has_graphs = any(isinstance(setting, Subgraph) for setting in self.attributes.values())
        self.borrows_graphs = any(a.ref_attr_name and a.type == _Attribute.GRAPH for a in proto.attribute)
        self.reader = table.reader(self.kind, self.version)
        self.known_types: Sequence[Type] = ()  # of the outputs, for when the node cannot be built
        self._read: set[str] = set()

    @property
    def is_readable(self) -> bool:
        return self.schema is not None and (self.reader is not None or self.schema.has_body)

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        found = self.attributes.get(key, self.schema.defaults.get(key) if self.schema else None)
        return default if found is None else self._decode(found)

    def __getitem__(self, key: str) -> Any:
        if (found := self.get(key)) is None:
            raise GraphportError(f"it lacks its attribute {key!r}")
        return found

    def _decode(self, item: Any) -> Any:
        if isinstance(item, _Attribute):
            return self._decode(onnx.helper.get_attribute_value(item))
        if isinstance(item, list):
            return tuple(map(self._decode, item))
        if isinstance(item, bytes):
            return item.decode(errors="surrogateescape")
        if isinstance(item, onnx.TensorProto):
            return decode_tensor(item, self._translator.storage)
        if isinstance(item, onnx.SparseTensorProto):
            return read_weight(item, self._translator.storage)
        return decode_type(item) if isinstance(item, onnx.TypeProto) else item

    def check_form(self) -> None:
        """The counts of inputs and outputs, and the attributes' types, against the standard."""
        assert self.schema is not None
        for what, count, allowed in (
            ("inputs", len(self.input_names), self.schema.input_counts),
            ("outputs", max(self.output_count, self.schema.output_counts.start), self.schema.output_counts),
        ):
            if count not in allowed:
                bound = f"at least {allowed.start}" if count < allowed.start else f"at most {allowed.stop - 1}"
                raise GraphportError(f"it has {count} {what}, but takes {bound}")
        for position in self.schema.required_inputs:
            if position < len(self.input_names) and not self.input_names[position]:
                raise GraphportError(f"it lacks its input {self.schema.input_names[position]!r}")
        for key in sorted(self.schema.required - self.attributes.keys()):
            raise GraphportError(f"it lacks its attribute {key!r}")
        for key, setting in self.attributes.items():
            found = _Attribute.GRAPH if isinstance(setting, Subgraph) else setting.type
            if (wanted := self.schema.attribute_types.get(key, found)) != found:
                raise GraphportError(f"its attribute {key!r} must be of type {_Attribute.AttributeType.Name(wanted)}")

    def leave_out(self, positions: Sequence[int]) -> None:
        """An input that a function's caller leaves out is missing in the function's nodes too."""
        if positions:
            self.input_names = _trimmed(["" if i in positions else name for i, name in enumerate(self.input_names)])

    def spread(self, inputs: Sequence[Value], missing: Any = ABSENT) -> list[Any]:
        remaining = iter(inputs)
        return [next(remaining) if name else missing for name in self.input_names]

    def _bind(self, inputs: Sequence[Value]) -> None:
        """Inputs beyond the node's own stand for `captured_names`."""
        if self.captured_names:
            self._scope.values.update(zip(self.captured_names, inputs[sum(map(bool, self.input_names)) :]))

    def build(self, inputs: Sequence[Value]) -> list[Value]:
        """The outputs that the node has, from the inputs that it has."""
        if any(is_untyped(value.type) for value in inputs):
            raise UnsupportedError("the type of an input is not known, because a node of another domain makes it")
        self._bind(inputs)
        spread = self.spread(inputs, None)
        try:
            outputs = self._by_reader(spread) if self.reader else self._by_definition(spread)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise GraphportError(f"its inputs and attributes do not fit together ({error})") from error
        if len(outputs) < self.output_count:
            raise GraphportError(f"it has {self.output_count} outputs, but makes only {len(outputs)}")
        return [value for name, value in zip(self.output_names, outputs) if name]

    def _by_reader(self, inputs: list[Value | None]) -> list[Value]:
        assert self.reader is not None and self.schema is not None
        outputs = as_list(self.reader.read(self, *inputs))
        for key in sorted(self.attributes.keys() - self._read):
            default = self.schema.defaults.get(key)
            is_default = default is not None and np.array_equal(self._decode(default), self.get(key))
            if not is_default and not key.startswith("__") and not (key in _HINTS and self.version < 7):
                raise UnreadAttribute(f"{key}={self.get(key)!r} is not supported")
        return outputs

    def _by_definition(self, inputs: list[Value | None]) -> list[Value]:
        assert self.schema is not None
        for key in sorted(self.attributes.keys() - self.schema.attribute_types.keys()):
            raise UnreadAttribute(f"{key}={self.get(key)!r} is not supported")
        types = [None if value is None else value.type for value in inputs]
        function = function_body(self.schema, self.version, self._message(), types)
        if function is None:
            raise UnsupportedError("the standard does not define it for these inputs")
        return self._translator.call(function, self, inputs, self._scope, is_standard=True)

    def _message(self) -> Any:
        """The node with its references to a function's attributes filled in."""
        message = onnx.NodeProto(op_type=self.op_type, domain=self.domain, input=self.input_names)
        message.output.extend(self.output_names)
        for attribute in self._proto.attribute:
            setting = self.attributes.get(attribute.name)
            if setting is not None:
                message.attribute.append(setting if isinstance(setting, _Attribute) else attribute)
                message.attribute[-1].name = attribute.name
        return message

    def infer(self, inputs: Sequence[Value]) -> Sequence[Type]:
        try:
            with Graph():
                return [value.type for value in self.build(inputs)]
        except UnsupportedError:
            return self.known_types

    def standard_types(self, inputs: Sequence[Value]) -> list[Type]:
        assert self.schema is not None
        if self.has_graphs:
            return [UNTYPED for name in self.output_names if name]
        names = filter(None, self.input_names)
        return infer_outputs(self.schema, self._message(), {name: value.type for name, value in zip(names, inputs)})

    def portable_attributes(self, inputs: Sequence[Value]) -> tuple[dict[str, Any], list[Value]]:
        self._bind(inputs)
        attributes = {key: self._portable(key, setting) for key, setting in self.attributes.items()}
        return attributes, close(*[setting for setting in attributes.values() if isinstance(setting, Graph)])

    def _portable(self, key: str, setting: Any) -> Any:
        if isinstance(setting, Subgraph):
            return trace(setting, setting.input_types)
        if setting.type == _Attribute.TENSOR:
            return self._decode(setting)
        copy = _Attribute()
        copy.CopyFrom(setting)
        copy.name = key
        sparse = [*copy.sparse_tensors, *([copy.sparse_tensor] if copy.HasField("sparse_tensor") else [])]
        for tensor in (*copy.tensors, *[part for whole in sparse for part in (whole.values, whole.indices)]):
            tensor.CopyFrom(onnx.numpy_helper.from_array(self._decode(tensor), tensor.name))
        return copy


def _trimmed(names: Sequence[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept
