"""The nodes of a GraphDef or of a function, with their edges in one form."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from graphport.errors import GraphportError, suggest
from graphport.formats.tensorflow_schema import op_defs

Port = tuple[str, int]  # a node's name and the flat index of one of its outputs
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}  # of an AttrValue, where the type's name differs
_MOST_OUTPUTS = 1 << 16


def port_name(port: Port) -> str:
    return f"{port[0]}:{port[1]}"


def parse_port(name: str) -> Port:
    node, colon, index = name.rpartition(":")
    return (node, int(index)) if colon and index.isdecimal() else (name, 0)


@cache
def _declared(kind: str) -> dict[str, Any]:
    return {attribute.name: attribute for attribute in op_defs()[kind].attr} if kind in op_defs() else {}


def _has_type(attribute: Any, type: str) -> bool:
    field = attribute.WhichOneof("value")
    if not type.startswith("list("):
        return bool(field == _FIELDS.get(type, type))
    item = _FIELDS.get(type[5:-1], type[5:-1])
    return field in ("list", None) and all(items.name == item for items, _ in attribute.list.ListFields())


class BodyNode:
    __slots__ = ("attributes", "controls", "inputs", "kind", "name")

    def __init__(self, proto: Any) -> None:
        self.name: str = proto.name
        self.kind: str = proto.op
        self.attributes = proto.attr
        self.inputs: list[Port] = []
        self.controls: list[str] = []

    def attribute(self, key: str, definition: Any) -> Any:
        """The AttrValue, its default, or None. `definition` is the node's OpDef."""
        declared = _declared(self.kind).get(key) or next((a for a in definition.attr if a.name == key), None)
        if key not in self.attributes:
            return declared.default_value if declared and declared.HasField("default_value") else None
        found = self.attributes[key]
        if declared and not _has_type(found, declared.type):
            raise GraphportError(f"the attribute {key!r} of {self.name!r} is not of type {declared.type}")
        return found

    def output_dtypes(self, definition: Any) -> dict[str, list[int]]:
        """For each output argument, the dtype number of each of its tensors."""

        def setting(key: str) -> Any:
            if (found := self.attribute(key, definition)) is None:
                raise GraphportError(f"Node {self.name!r} ({self.kind}) lacks its attribute {key!r}.")
            return found

        dtypes = {}
        for argument in definition.output_arg:
            if argument.type_list_attr:
                dtypes[argument.name] = list(setting(argument.type_list_attr).list.type)
            else:
                dtype = setting(argument.type_attr).type if argument.type_attr else argument.type
                count = setting(argument.number_attr).i if argument.number_attr else 1
                if count > _MOST_OUTPUTS:
                    raise GraphportError(f"Node {self.name!r} claims {count} outputs; the graph is damaged.")
                dtypes[argument.name] = [dtype] * count
        return dtypes


class Body:
    def __init__(self, protos: Iterable[Any], functions: Mapping[str, Any], is_function: bool = False) -> None:
        self.nodes: dict[str, BodyNode] = {}
        self._functions, self._is_function = functions, is_function
        edges = []
        for proto in protos:
            node = BodyNode(proto)
            if self.nodes.setdefault(node.name, node) is not node:
                raise GraphportError(f"Two nodes are named {node.name!r}; the graph is damaged.")
            edges.append((node, proto.input))
        for node, names in edges:
            for name in names:
                if name.startswith("^"):
                    node.controls.append(name[1:])
                else:
                    node.inputs.append(self.port(name))

    def definition(self, kind: str) -> Any:
        """The OpDef of an op or of a library function; None if it is neither."""
        return self._functions[kind].signature if kind in self._functions else op_defs().get(kind)

    def port(self, name: str) -> Port:
        """In a function, a name counts within one of the node's output arguments."""
        if not self._is_function or name.count(":") != 2:
            return parse_port(name)
        stem, index = parse_port(name)
        node_name, _, argument = stem.partition(":")
        node = self.nodes.get(node_name)
        definition = node and self.definition(node.kind)
        if node and definition and len(definition.output_arg) > 1:
            for output, dtypes in node.output_dtypes(definition).items():
                if output == argument:
                    break
                index += len(dtypes)
        return node_name, index

    def find(self, name: str) -> Port:
        """A tensor that the user named."""
        port = parse_port(name)
        if port[0] not in self.nodes:
            raise GraphportError(f"The graph has no node named {port[0]!r}.{suggest(port[0], self.nodes)}")
        return port

    def needed(self, roots: Iterable[str], fed: Collection[Port]) -> list[BodyNode]:
        """The nodes that `roots` depend on, each after its inputs, without looking behind `fed`."""
        fed_nodes = {name for name, _ in fed}
        order: list[BodyNode] = []
        is_done: dict[str, bool] = {}
        stack = [(name, "", False) for name in reversed(list(roots))]
        while stack:
            name, reader, is_leaving = stack.pop()
            if is_leaving:
                is_done[name] = True
                order.append(self.nodes[name])
            elif name not in is_done:
                if name not in self.nodes:
                    raise GraphportError(f"Node {reader!r} reads {name!r}, which is not in the graph; it is damaged.")
                node, is_done[name] = self.nodes[name], False
                stack.append((name, "", True))
                stack += [(control, name, False) for control in node.controls if control not in fed_nodes]
                stack += [(port[0], name, False) for port in reversed(node.inputs) if port not in fed]
            elif not is_done[name] and not self._is_in_loop(is_done):
                raise GraphportError(f"The graph has a cycle through {name!r}; it is damaged.")
        return order

    def _is_in_loop(self, is_done: dict[str, bool]) -> bool:
        """TensorFlow 1's loops are real cycles, each through a NextIteration."""
        return any(
            self.nodes[name].kind.endswith("NextIteration") for name, done in reversed(is_done.items()) if not done
        )
