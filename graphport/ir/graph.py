"""The graph, which is also its own builder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextvars import Token
from operator import attrgetter
from typing import Any, Self, TypeAlias

import numpy as np

from graphport.ir.dims import Symbol, is_static
from graphport.ir.folding import fold, with_content
from graphport.ir.op import BUILDING, Op, Results, as_list
from graphport.ir.types import TensorType, Type
from graphport.ir.value import Node, Value, constant

_graph_of = attrgetter("graph")
Inline: TypeAlias = "Callable[[Graph, Sequence[Value]], list[Value]]"


class Provenance:
    """What a top-level graph remembers of the file that it came from."""

    def __init__(self, framework: str = "", opset: int = 0) -> None:
        self.framework, self.opset = framework, opset
        self.op_counts: Counter[str] = Counter()  # by the framework's names
        self.notes: list[str] = []  # things that the user should hear about
        self.extras: dict[str, Any] = {}  # what an exporter needs to give the same format back whole


class Return(Op, abstract=True):
    """Reads a graph's outputs, so that they count as used."""


class Graph:
    """Nodes in topological order, each value assigned once. Inside `with graph:`, calling an op adds a node."""

    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []
        self.output_names: list[str] = []
        self.defaults: dict[str, Value] = {}  # optional input's name -> constant
        self.provenance = Provenance()
        self.captures: dict[Value, Value] = {}  # outer -> inner, until `close` makes them inputs
        self._return = Node(Return(), [], [], self)
        self._tokens: list[Token[Graph]] = []

    def __enter__(self) -> Self:
        self._tokens.append(BUILDING.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        BUILDING.reset(self._tokens.pop())

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes>"

    @property
    def outputs(self) -> list[Value]:
        return self._return.inputs

    @outputs.setter
    def outputs(self, values: Sequence[Value]) -> None:
        self._return.detach()
        self._return = Node(self._return.op, [self.local(value) for value in values], [], self)

    def add_input(self, type: Type, name: str | None = None) -> Value:
        value = Value(_with_symbols(type), self)
        value.name = name
        self.inputs.append(value)
        return value

    def local(self, value: Value) -> Value:
        """`value` as this graph sees it: one from an enclosing graph is captured."""
        if value.graph is self or value.graph is None:
            return value
        if value not in self.captures:
            self.captures[value] = Value(value.type, self)
        return self.captures[value]

    def add(self, op: Op, inputs: Sequence[Value]) -> list[Value]:
        """Simplify, infer, fold, and only if a node is still needed, append one."""
        simpler = op.simplify(*inputs)
        if simpler is not None:
            return as_list(simpler)
        types = as_list(op.infer(*inputs))
        if op.is_foldable and not op.is_random and not op.has_effect and not any(map(_graph_of, inputs)):
            folded = self._fold(op, inputs, types)
            if folded is not None:
                return folded
        if len(types) == 1 and type(types[0]) is TensorType and types[0].dtype.kind == "i":
            types[0] = with_content(op, inputs, types[0])
            if is_static(types[0].content):
                return [constant(np.array(types[0].content).astype(types[0].dtype).reshape(types[0].shape))]
        return self.append(op, inputs, [_with_symbols(t) for t in types])

    def _fold(self, op: Op, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value] | None:
        if op.defines("compute"):
            return fold(op, inputs, types)
        if op.defines("expand"):
            with Graph():
                results = as_list(op.expand(*inputs))
            if all(value.is_constant for value in results):
                return results
        return None

    def append(self, op: Op, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        """Append a node whose output types are already known."""
        node = Node(op, [self.local(value) for value in inputs], types, self)
        self.nodes.append(node)
        return node.outputs.copy()

    def replace(self, old: Value, new: Value) -> None:
        """Make every reader of `old` read `new`, which must hold the same data and come before them."""
        if new is old:
            return
        for node, positions in old.uses.items():
            for position in positions:
                node.inputs[position] = new
            if new.graph is not None:
                new.uses[node] = new.uses.get(node, ()) + positions
        old.uses = {}
        if new.name is None and new.node is not None:
            new.name = old.name

    def prune(self) -> None:
        """Drop the nodes that nothing needs."""
        kept = []
        for node in reversed(self.nodes):
            if node.is_used or node.op.holds_effect:
                kept.append(node)
            else:
                node.detach()
        self.nodes = kept[::-1]

    def walk(self) -> Iterator[Node]:
        """Every node, those of nested graphs too."""
        for node in self.nodes:
            yield node
            for graph in node.op.graphs:
                yield from graph.walk()

    def adopt_interface(self, source: Graph) -> dict[Value, Value]:
        """Take over the inputs, output names and provenance of `source`; returns its inputs -> ours."""
        self.output_names, self.defaults = list(source.output_names), dict(source.defaults)
        self.provenance = source.provenance
        return {value: self.add_input(value.type, value.name) for value in source.inputs}

    def copy(self) -> Graph:
        """A graph that passes may change freely. Ops and constants are shared."""
        twin = Graph()
        values = twin.adopt_interface(self)
        for node in self.nodes:
            inputs = [values.get(value, value) for value in node.inputs]
            outputs = twin.append(node.op.map_graphs(Graph.copy), inputs, [value.type for value in node.outputs])
            for old, new in zip(node.outputs, outputs):
                values[old], new.name = new, old.name
        twin.outputs = [values.get(value, value) for value in self.outputs]
        return twin


def _with_symbols(type: Type) -> Type:
    if isinstance(type, TensorType) and type.shape is not None and None in type.shape:
        return type._replace(shape=tuple([Symbol() if dim is None else dim for dim in type.shape]))
    return type


def trace(function: Callable[..., Results], types: Sequence[Type] = ()) -> Graph:
    """The graph of what `function` builds from inputs of these types. Pass it to `close` before using it."""
    with Graph() as graph:
        graph.outputs = as_list(function(*[graph.add_input(type) for type in types]))
    graph.prune()
    return graph


def close(*graphs: Graph) -> list[Value]:
    """Make the outer values that any of the graphs reads the last inputs of each; returns those values."""
    outer = list({value: None for graph in graphs for value, inner in graph.captures.items() if inner.uses})
    for graph in graphs:
        graph.inputs += [graph.local(value) for value in outer]
        graph.captures = {}
    return outer


def inline(graph: Graph, inputs: Sequence[Value]) -> list[Value]:
    """Build `graph`'s nodes again, on `inputs`, in the current graph."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        outputs = node.op.rebuild(inline, *[values.get(value, value) for value in node.inputs])
        for old, new in zip(node.outputs, outputs, strict=True):
            values[old] = new
            if new.name is None and new.node is not None:
                new.name = old.name
    return [values.get(value, value) for value in graph.outputs]
