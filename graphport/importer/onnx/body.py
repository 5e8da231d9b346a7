"""The nodes of a graph or function, checked and put in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import onnx

from graphport.errors import GraphportError

MOST_DEPTH = 48  # of graphs and function calls inside each other
MOST_NODES = 1_000_000  # that calls of functions may add

FunctionKey = tuple[str, str, str]


def domain_of(message: Any) -> str:
    _check_text([message.domain])
    return "" if message.domain == "ai.onnx" else message.domain


def callee_key(node: Any) -> FunctionKey:
    return domain_of(node), node.op_type, node.overload


def node_name(node: Any) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


def nested_graphs(attributes: Iterable[Any]) -> list[Any]:
    return [a.g for a in attributes if a.type == onnx.AttributeProto.GRAPH and not a.ref_attr_name]


def with_nested(nodes: Iterable[Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        for graph in nested_graphs(node.attribute):
            yield from with_nested(graph.node)


class Body:
    """`proto` is a GraphProto or a FunctionProto."""

    def __init__(self, proto: Any) -> None:
        is_graph = isinstance(proto, onnx.GraphProto)
        self.inputs: list[str] = [info.name for info in proto.input] if is_graph else list(proto.input)
        self.outputs: list[str] = [info.name for info in proto.output] if is_graph else list(proto.output)
        self.declared = {i.name: i for i in (*proto.value_info, *([*proto.input, *proto.output] if is_graph else ()))}
        weights = [(tensor.name, tensor) for tensor in proto.initializer] if is_graph else []
        weights += [(tensor.values.name, tensor) for tensor in proto.sparse_initializer] if is_graph else []
        self.weights: dict[str, Any] = dict(weights)
        self.nodes: list[Any] = list(proto.node)
        made = [(name, index) for index, node in enumerate(self.nodes) for name in node.output if name]
        self._makers: dict[str, int] = dict(made)
        _check_names([name for name, _ in weights])
        _check_names([*self.inputs, *self.weights.keys() - set(self.inputs), *[name for name, _ in made]])
        self.names = {*self.inputs, *self.weights, *self._makers}
        self.nested: dict[tuple[int, str], Body] = {}  # by node and attribute
        self.reads = [self._reads(index, node) for index, node in enumerate(self.nodes)]
        self.read_counts = Counter([*[name for names in self.reads for name in names], *self.outputs])
        self.free = [name for name in self.read_counts if name not in self.names]  # of the enclosing graphs

    def _reads(self, index: int, node: Any) -> list[str]:
        _check_text([node.op_type, *[attribute.name for attribute in node.attribute]])
        names = [name for name in node.input if name]
        for attribute in node.attribute:
            for graph in nested_graphs([attribute]):
                self.nested[index, attribute.name] = body = Body(graph)
                names += body.free
        return names

    def needed(self, outputs: Iterable[str], given: Collection[str] = ()) -> list[int]:
        """The nodes that make `outputs`, in the file's order as far as that lets each follow its inputs."""

        def makers(names: Iterable[str]) -> list[int]:
            return [self._makers[name] for name in names if name in self._makers and name not in given]

        sources: dict[int, list[int]] = {}
        pending = makers(outputs)
        while pending:
            if (index := pending.pop()) not in sources:
                sources[index] = makers(self.reads[index])
                pending += sources[index]
        placed: dict[int, None] = {}
        waiting: set[int] = set()
        pending = sorted(sources, reverse=True)
        while pending:
            index = pending[-1]
            missing = [source for source in sources[index] if source not in placed]
            if not missing:
                placed[pending.pop()] = None
            elif index in waiting:
                raise GraphportError(f"The graph has a cycle through node {node_name(self.nodes[index])!r}.")
            else:
                waiting.add(index)
                pending += missing
        return list(placed)


def _check_text(names: Iterable[str]) -> None:
    for name in names:
        if not isinstance(name, str):  # protobuf gives bytes for text that is not UTF-8
            raise GraphportError(f"The name {name!r} is not text, so the file is damaged.")


def _check_names(names: list[str]) -> None:
    _check_text(names)
    for name, count in Counter(names).items():
        if count > 1:
            raise GraphportError(f"The name {name!r} is given to {count} values, but may be given only once.")


def count_ops(nodes: Iterable[Any], functions: dict[FunctionKey, Any]) -> Counter[tuple[str, str]]:
    """By domain and op, with each call counted as its function's nodes. Refuses calls that would never end."""
    counted: dict[FunctionKey, Counter[tuple[str, str]]] = {}

    def count(nodes: Iterable[Any], callers: tuple[FunctionKey, ...]) -> Counter[tuple[str, str]]:
        total: Counter[tuple[str, str]] = Counter()
        added = 0
        for node in with_nested(nodes):
            key = callee_key(node)
            if key not in functions:
                total[key[:2]] += 1
                continue
            if key in callers:
                raise GraphportError(f"The function {key[1]!r} calls itself, which ONNX does not allow.")
            if len(callers) >= MOST_DEPTH:
                raise GraphportError(f"Functions call each other more than {MOST_DEPTH} deep.")
            if key not in counted:
                counted[key] = count(functions[key].node, (*callers, key))
            total.update(counted[key])
            added += counted[key].total()
            if added > MOST_NODES:
                raise GraphportError(f"The model's functions expand to more than {MOST_NODES:,} nodes.")
        return total

    return count(nodes, ())
