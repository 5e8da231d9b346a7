"""A lowered graph as NodeDefs, with a library function for each nested graph."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from graphport.exporter.constants import repeated_element, sharing_key
from graphport.exporter.tensorflow.names import Names, split_port
from graphport.exporter.tensorflow.target import argument_length
from graphport.formats.tensorflow_encoding import (
    encode_attribute,
    encode_shape,
    encode_tensor,
    shape_of_type,
    type_number,
)
from graphport.formats.tensorflow_schema import op_defs
from graphport.formats.tensorflow_tensors import RESOURCE
from graphport.formats.wire import Stream
from graphport.ir import INT64, Graph, Node, Shape, Type, Value, constant
from graphport.ops.opaque import Opaque

_PRODUCER, _OLDEST_CONSUMER = 1205, 12  # GraphDef versions: that of TensorFlow 2.10, and the first with functions
# Where these take sizes that are computed, TensorFlow loses track even of the known ones, such as the channels.
_TAKING_SIZES = {
    "BatchToSpaceND", "BroadcastTo", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "Fill", "Pad", "PadV2", "Reshape",
    "SpaceToBatchND", "SplitV", "StridedSlice", "Tile",
}  # fmt: skip
_NOT_IN_ARGUMENTS = re.compile("[^a-z0-9_]")


@cache
def _attribute_kinds(kind: str) -> dict[str, str]:
    return {attribute.name: attribute.type for attribute in op_defs()[kind].attr}


def constants_in(graphs: Iterable[Graph]) -> list[Value]:
    """In the order of their first use, nested graphs included."""
    found: list[Value] = []
    for graph in graphs:
        for node in graph.nodes:
            found += [*node.inputs, *constants_in(node.op.graphs)]
        found += graph.outputs
    return list({value: None for value in found if value.is_constant})


class Library:
    """What the bodies of one GraphDef share."""

    def __init__(self, graph_def: Any, stream: Stream) -> None:
        graph_def.versions.producer, graph_def.versions.min_consumer = _PRODUCER, _OLDEST_CONSUMER
        self.graph_def, self.stream = graph_def, stream
        self.variables: Collection[Value] = ()  # the constants that nested graphs get as inputs
        self._names = Names()

    def function(self, name: str) -> FunctionBody:
        function = self.graph_def.library.function.add()
        function.signature.name = self._names.take(name)
        return FunctionBody(self, function)


class Body:
    """The nodes of a GraphDef."""

    def __init__(self, library: Library, nodes: Any) -> None:
        self.library, self._nodes = library, nodes
        self.names = Names()
        self.tensors: dict[Value, str] = {}
        self.effects: list[str] = []  # the nodes that must run although nothing reads them
        self._shared: dict[Any, str] = {}

    def add(self, kind: str, name: str, inputs: Sequence[str] = (), **attributes: Any) -> list[str]:
        """Add a node with a name that was taken from `names`. Returns its outputs."""
        node = self._nodes.add(name=name, op=kind, input=inputs)
        for key, setting in attributes.items():
            if type(setting) is Value:
                encode_tensor(setting, node.attr[key].tensor, self.library.stream)
            else:
                encode_attribute(_attribute_kinds(kind)[key], setting, node.attr[key])
        return self._outputs(kind, name, attributes)

    def _outputs(self, kind: str, name: str, attributes: dict[str, Any]) -> list[str]:
        count = sum([argument_length(argument, attributes) or 0 for argument in op_defs()[kind].output_arg])
        return [f"{name}:{port}" if port else name for port in range(count)]

    def declare_shapes(self, types: Sequence[Type]) -> None:
        """Tell TensorFlow the shapes of the last node's outputs, which it may be unable to infer."""
        encode_attribute("list(shape)", map(shape_of_type, types), self._nodes[-1].attr["_output_shapes"])

    def tensor(self, value: Value) -> str:
        if value not in self.tensors:
            self.tensors[value] = self._constant(value)
        return self.tensors[value]

    def _constant(self, value: Value) -> str:
        if (key := sharing_key(value)) in self._shared:
            return self._shared[key]
        name, number = self.names.take(split_port(value.name or "Const")[0]), type_number(value.type)
        if (element := repeated_element(value)) is not None:
            inputs = [self.tensor(constant(value.shape, INT64)), self.tensor(element)]
            (self._shared[key],) = self.add("Fill", name, inputs, T=number, index_type=INT64)
        else:
            (self._shared[key],) = self.add("Const", name, dtype=number, value=value)
        return self._shared[key]

    def fill(self, graph: Graph) -> None:
        for node in graph.nodes:
            op = node.op
            assert isinstance(op, Opaque)
            wish = next((split_port(value.name)[0] for value in node.outputs if value.name), op.kind)
            name = self.names.take(wish)
            if op.graphs:
                outputs = self._control_flow(node, op, name)
            else:
                outputs = self.add(op.kind, name, [self.tensor(v) for v in node.inputs], **dict(op.attributes))
            if op.kind in _TAKING_SIZES and any(not v.is_constant and v.dtype.kind == "i" for v in node.inputs):
                self.declare_shapes([value.type for value in node.outputs])
            self.tensors.update(zip(node.outputs, outputs))
            if op.holds_effect:
                self.effects.append(name)

    def _control_flow(self, node: Node, op: Opaque, name: str) -> list[str]:
        weights = [value for value in constants_in(op.graphs) if value in self.library.variables]
        inputs = [*node.inputs, *weights]
        attributes: dict[str, Any] = {}
        is_stateful = False
        for key, graph in op.attributes:
            body = self.library.function(f"{op.kind.lower()}_{key}")
            arguments = [*graph.inputs, *weights]
            for value in arguments:
                body.tensors[value] = body.argument(value.type)
            body.fill(graph)
            body.finish(graph.outputs, arguments[len(graph.outputs) :] if key == "body" else [])
            attributes[key] = body.name
            is_stateful |= body.function.signature.is_stateful
        types = [value.type for value in node.outputs]
        if op.kind == "While":  # a step gives back what it only reads, too
            types += [value.type for value in inputs[len(types) :]]
            attributes["T"] = [type_number(type) for type in types]
        else:
            attributes |= {"Tcond": inputs[0].dtype, "Tin": [type_number(value.type) for value in inputs[1:]]}
            attributes["Tout"] = [type_number(type) for type in types]
        kind = op.kind if is_stateful else f"Stateless{op.kind}"
        shapes = [shape_of_type(type) for type in types]
        outputs = self.add(kind, name, [self.tensor(value) for value in inputs], output_shapes=shapes, **attributes)
        self._nodes[-1].attr["_lower_using_switch_merge"].b = True  # as TensorFlow asks for its own; it is faster
        return outputs


class FunctionBody(Body):
    """The nodes of a FunctionDef."""

    def __init__(self, library: Library, function: Any) -> None:
        super().__init__(library, function.node_def)
        self.function, self.name = function, function.signature.name

    def _outputs(self, kind: str, name: str, attributes: dict[str, Any]) -> list[str]:
        self.function.signature.is_stateful |= op_defs()[kind].is_stateful
        arguments = op_defs()[kind].output_arg
        return [f"{name}:{a.name}:{i}" for a in arguments for i in range(argument_length(a, attributes) or 0)]

    def argument(self, type: Type, name: str = "argument") -> str:
        return self._argument(name, type_number(type), shape_of_type(type)).name

    def handle_argument(self, type: Type) -> str:
        """The argument for a variable of this type."""
        argument = self._argument("variable", RESOURCE, ())
        encode_shape(shape_of_type(type), argument.handle_data.add(dtype=type_number(type)).shape)
        return argument.name

    def _argument(self, name: str, number: int, shape: Shape | None) -> Any:
        arguments = self.function.signature.input_arg
        encode_shape(shape, self.function.arg_attr[len(arguments)].attr["_output_shapes"].list.shape.add())
        return arguments.add(name=self.names.take(_NOT_IN_ARGUMENTS.sub("x", name.lower())), type=number)

    def result(self, tensor: str, type: Type) -> None:
        name = self.names.take("result")
        self.function.signature.output_arg.add(name=name, type=type_number(type))
        self.function.ret[name] = tensor

    def finish(self, outputs: Sequence[Value], unchanged: Sequence[Value] = ()) -> None:
        """Return `outputs`, then the `unchanged` arguments."""
        for value in outputs:
            inputs = [self.tensor(value), *[f"^{name}" for name in self.effects]]
            (result,) = self.add("Identity", self.names.take("Identity"), inputs, T=type_number(value.type))
            self.declare_shapes([value.type])
            self.result(result, value.type)
        for value in unchanged:
            self.result(self.tensor(value), value.type)
        self.function.signature.control_output.extend(self.effects)
        self.function.control_ret.update({name: name for name in self.effects})
