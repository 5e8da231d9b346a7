"""A lowered graph as a ModelProto."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from graphport.exporter.constants import COMPACT_SIZE, SHARED_SIZE, repeated_element, sharing_key
from graphport.exporter.onnx.restoring import restore
from graphport.formats.onnx_source import onnx_source
from graphport.formats.onnx_tensors import encode_tensor, encode_type
from graphport.formats.wire import Stream
from graphport.ir import INT64, Dim, Graph, Node, Symbol, TensorType, Value, constant
from graphport.ops.opaque import ABSENT, Opaque

_OTHER_DOMAINS = {"ai.onnx.ml": 3}
_IR = onnx.helper.OP_SET_ID_VERSION_MAP
_Attribute = onnx.AttributeProto


class ModelBuilder:
    """Builds `model`, in which large tensors are tokens that `stream` fills in."""

    def __init__(self, graph: Graph, opset: int) -> None:
        self.stream = Stream()
        self.model = onnx.ModelProto(producer_name="graphport")
        self._names: dict[Value, str] = {ABSENT: ""}
        self._taken = {*graph.output_names, *[value.name for value in graph.inputs]}
        self._shared: dict[Any, str] = {}
        source = onnx_source(graph)
        # In an ONNX source, a repeated value took little room.
        self._compact_size = SHARED_SIZE if source else COMPACT_SIZE
        self._source_weights = {tensor.name for tensor in source.model.graph.initializer} if source else set()
        self._home = self.model.graph  # of constants
        self._domains = {**(source.opsets if source else {}), "": opset}
        self._labels: dict[Dim, str] = {}
        self._main(graph)
        self.model.opset_import.extend(onnx.helper.make_opsetid(*pair) for pair in self._domains.items())
        standard = [entry for entry in self.model.opset_import if (entry.domain or "ai.onnx", entry.version) in _IR]
        self.model.ir_version = onnx.helper.find_min_ir_version_for(standard)
        if source:
            restore(self.model, graph, source, self._names)

    def _main(self, graph: Graph) -> None:
        proto = self.model.graph
        proto.name = "main"
        for value in graph.inputs:
            self._names[value] = name = str(value.name)
            if isinstance(value.type, TensorType) and graph.provenance.framework != "onnx":
                for axis, size in enumerate(value.type.shape or ()):
                    if isinstance(size, Symbol):
                        self._labels.setdefault(size, size.label or f"{name.removesuffix(':0')}_dim{axis}")
            encode_type(value.type, proto.input.add(name=name).type, self._labels)
            if name in graph.defaults:
                encode_tensor(graph.defaults[name], proto.initializer.add(name=name), self.stream)
        for value, name in zip(graph.outputs, graph.output_names):  # an initializer that is an output needs no Identity
            if name in self._source_weights and value.is_constant and value not in self._names:
                self._names[value] = name
                encode_tensor(value, proto.initializer.add(name=name), self.stream)
        self._fill(graph, proto, graph.output_names)

    def _nested(self, graph: Graph, proto: Any, captured: list[str]) -> None:
        proto.name = self._unique("graph")
        own = len(graph.inputs) - len(captured)
        self._names.update(zip(graph.inputs[own:], captured))
        for value in graph.inputs[:own]:
            self._names[value] = self._unique(value.name or "state")
            encode_type(value.type, proto.input.add(name=self._names[value]).type, {})
        self._fill(graph, proto, [self._unique(value.name or "result") for value in graph.outputs])

    def _self_contained(self, graph: Graph, proto: Any, captured: list[str]) -> None:
        """Another domain's op may run its graph alone, so that holds all constants that the source had inside it."""
        constants = [value for node in graph.walk() for value in node.inputs if value.is_constant]
        constants += [value for value in graph.outputs if value.is_constant]
        outer = {v: self._name(v) for v in constants if v is ABSENT or v.name in self._source_weights}
        saved = self._home, self._names, self._shared
        self._home, self._names, self._shared = proto, outer, {}
        self._nested(graph, proto, captured)
        self._home, self._names, self._shared = saved

    def _fill(self, graph: Graph, proto: Any, output_names: list[str]) -> None:
        for value, name in zip(graph.outputs, output_names):
            if value.node is not None:
                self._names.setdefault(value, name)
        for node in graph.nodes:
            self._node(node, proto)
        copied = set()
        for value, name in zip(graph.outputs, output_names):
            if self._name(value) != name and name not in copied:
                copied.add(name)
                proto.node.add(op_type="Identity", input=[self._name(value)], output=[name])
            encode_type(value.type, proto.output.add(name=name).type, self._labels if proto is self.model.graph else {})

    def _node(self, node: Node, graph_proto: Any) -> None:
        op = node.op
        assert isinstance(op, Opaque)
        inputs = [self._name(value) for value in node.inputs]
        own = len(inputs) - op.captures
        outputs = [self._name(value, op.kind) for value in node.outputs]
        name = outputs[0] if outputs else None
        for position in op.gaps:
            outputs.insert(position, "")
        # Nested graphs may add nodes for their constants to the main graph, and those must come first.
        attributes = [self._attribute(key, setting, inputs[own:], op.domain) for key, setting in op.attributes]
        proto = graph_proto.node.add(
            op_type=op.kind, name=name, input=inputs[:own], output=outputs, attribute=attributes
        )
        if op.domain:
            proto.domain = op.domain
            self._domains.setdefault(op.domain, _OTHER_DOMAINS.get(op.domain, 1))

    def _attribute(self, key: str, setting: Any, captured: list[str], domain: str) -> Any:
        if isinstance(setting, _Attribute):
            return setting
        if isinstance(setting, int):
            return _Attribute(name=key, type=_Attribute.INT, i=int(setting))
        if isinstance(setting, tuple) and all(isinstance(item, int) for item in setting):
            return _Attribute(name=key, type=_Attribute.INTS, ints=setting)
        if isinstance(setting, Graph):
            attribute = _Attribute(name=key, type=_Attribute.GRAPH)
            (self._self_contained if domain else self._nested)(setting, attribute.g, captured)
            return attribute
        if isinstance(setting, np.ndarray):
            attribute = _Attribute(name=key, type=_Attribute.TENSOR)
            encode_tensor(constant(setting), attribute.t, self.stream)
            return attribute
        return onnx.helper.make_attribute(key, _as_bytes(setting))

    def _unique(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            name = f"{wish}_{len(self._taken)}" if name == wish else f"{name}_"
        self._taken.add(name)
        return name

    def _name(self, value: Value, fallback: str = "constant") -> str:
        if value not in self._names:
            self._names[value] = self._constant(value) if value.is_constant else self._unique(value.name or fallback)
        return self._names[value]

    def _constant(self, value: Value) -> str:
        """Constants live in the main graph, where every nested one can read them."""
        if (key := sharing_key(value)) in self._shared:
            return self._shared[key]
        name = self._shared[key] = self._unique(value.name or "constant")
        if (element := repeated_element(value, self._compact_size)) is not None:
            inputs = [self._name(element), self._name(constant(value.shape, INT64))]
            self._home.node.add(op_type="Expand", input=inputs, output=[name])
        else:
            encode_tensor(value, self._home.initializer.add(name=name), self.stream)
        return name


def _as_bytes(setting: Any) -> Any:
    """Text that was read from a model may stand for bytes that are not UTF-8."""
    if isinstance(setting, tuple):
        return tuple(map(_as_bytes, setting))
    return setting.encode(errors="surrogateescape") if isinstance(setting, str) else setting
