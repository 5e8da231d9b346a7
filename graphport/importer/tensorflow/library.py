"""A graph's functions, each read only when something calls it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.tensorflow_schema import op_defs
from graphport.importer.tensorflow.body import Body, BodyNode, Port

MOST_NESTED_CALLS = 48
MOST_NODES = 2_000_000  # once every call is replaced by its function's body


class Callee(NamedTuple):
    body: Body
    nodes: list[BodyNode]  # those that a call runs
    arguments: list[Port]
    results: list[Port]


class Library:
    def __init__(self, graph_def: Any) -> None:
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self._callees: dict[Any, Callee] = {}
        self._measures: dict[str, tuple[int, int]] = {}

    def callee(self, name: str, attributes: Mapping[str, Any]) -> Callee:
        """`attributes` are the call's; they fill the placeholders in the function's own nodes."""
        if name not in self.functions:
            raise GraphportError(f"the graph's library lacks the function {name!r}")
        function = self.functions[name]
        settings = {a.name: attributes.get(a.name, a.default_value) for a in function.signature.attr}
        key = (name, *[setting.SerializeToString(deterministic=True) for setting in settings.values()])
        if key not in self._callees:
            self._callees[key] = self._read(_instantiated(function, settings) if settings else function)
        return self._callees[key]

    def _read(self, function: Any) -> Callee:
        signature = function.signature
        if any(a.number_attr or a.type_list_attr for a in (*signature.input_arg, *signature.output_arg)):
            raise UnsupportedError(f"the function {signature.name!r} has a list of tensors as one argument")
        if missing := [argument.name for argument in signature.output_arg if argument.name not in function.ret]:
            raise GraphportError(f"the function {signature.name!r} does not return its output {missing[0]!r}")
        body = Body(function.node_def, self.functions, is_function=True)
        arguments = [(argument.name, 0) for argument in signature.input_arg]
        results = [body.port(function.ret[argument.name]) for argument in signature.output_arg]
        fed = set(arguments)
        roots = [port[0] for port in results if port not in fed] + sorted(function.control_ret.values())
        return Callee(body, body.needed(roots, fed), arguments, results)

    def _calls(self, node: BodyNode) -> list[tuple[str, Any]]:
        """The functions that a node names, each with the attributes that it is called with."""
        if node.kind in self.functions:
            return [(node.kind, node.attributes)]
        if not (keys := function_attributes(node.kind)):
            return []
        named = [node.attributes[key] for key in keys if key in node.attributes]
        return [(f.name, f.attr) for a in named for f in (a.func, *a.list.func) if f.name in self.functions]

    def with_callees(self, nodes: Iterable[BodyNode]) -> Iterator[BodyNode]:
        """The nodes, and once each, those of every function that they can reach."""
        pending, seen = list(nodes), set()
        for node in pending:
            yield node
            for name, attributes in self._calls(node):
                if name not in seen:
                    seen.add(name)
                    pending += self.callee(name, attributes).nodes

    def expanded_size(self, nodes: Iterable[BodyNode]) -> int:
        """The number of nodes with every call inlined. Refuses too many, and calls that go too deep."""
        size, _ = self._measure(nodes, ())
        if size > MOST_NODES:
            raise UnsupportedError(f"The model's function calls expand to more than {MOST_NODES:,} nodes.")
        return size

    def _measure(self, nodes: Iterable[BodyNode], callers: tuple[str, ...]) -> tuple[int, int]:
        size = height = 0
        for node in nodes:
            size += 1
            for name, attributes in self._calls(node):
                if name in callers:
                    raise UnsupportedError(f"The function {name!r} calls itself. Write the recursion as a loop.")
                if name not in self._measures and len(callers) < MOST_NESTED_CALLS:
                    self._measures[name] = self._measure(self.callee(name, attributes).nodes, (*callers, name))
                inner_size, inner_height = self._measures.get(name, (0, 0))
                size, height = size + inner_size, max(height, inner_height + 1)
                if len(callers) + height > MOST_NESTED_CALLS:
                    raise UnsupportedError(f"The model's functions are nested more than {MOST_NESTED_CALLS} deep.")
        return size, height


@cache
def function_attributes(kind: str) -> list[str]:
    return [a.name for a in op_defs()[kind].attr if "func" in a.type] if kind in op_defs() else []


def _instantiated(function: Any, settings: Mapping[str, Any]) -> Any:
    copy = type(function)()
    copy.CopyFrom(function)
    pending = [attribute for node in copy.node_def for attribute in node.attr.values()]
    for attribute in pending:
        if attribute.placeholder in settings:
            attribute.CopyFrom(settings[attribute.placeholder])
        else:
            pending += [inner for f in (attribute.func, *attribute.list.func) for inner in f.attr.values()]
    return copy
