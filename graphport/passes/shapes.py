"""Reading each open size once, from the first tensor that has it.

A Shape node on an inner tensor is one more reader of it, which would stand in the way of fusions.
"""

from __future__ import annotations

from graphport import ops
from graphport.ir import Dim, Graph, Node, Symbol, TensorType, Value
from graphport.passes.rewrite import sweep


def trace_sizes(graph: Graph) -> None:
    for node in graph.nodes:
        for nested in node.op.graphs:
            trace_sizes(nested)
    if not any(type(node.op) is ops.ShapeOf for node in graph.nodes):
        return
    homes: dict[Dim, tuple[Value, int]] = {}

    def register(value: Value) -> None:
        if isinstance(value.type, TensorType):
            for axis, size in enumerate(value.type.shape or ()):
                if type(size) is Symbol and size not in homes:
                    homes[size] = value, axis

    def home_of(size: Dim) -> Value | None:
        home = homes[size][0] if size in homes else None
        return home if home is not None and home.uses else None  # without uses, it is on its way out

    def read(size: Dim) -> Value | int:
        if isinstance(size, int):
            return size
        home, axis = homes[size]
        return ops.Gather()(ops.shape_of(home), [axis])

    def rule(node: Node) -> Value | None:
        if type(node.op) is ops.ShapeOf:
            (x,) = node.inputs
            if x.has_rank and all(isinstance(s, int) or home_of(s) not in (None, x) for s in x.shape):
                return ops.vector([read(size) for size in x.shape])
        elif type(node.op) is ops.Gather and node.output.size == 1 and not isinstance(node.inputs[0].op, ops.ShapeOf):
            (size,) = node.output.content
            if home_of(size) is not None:
                return ops.cast(ops.reshape(ops.vector([read(size)]), node.output.shape), node.output.dtype)
        for value in node.outputs:
            register(value)
        return None

    for value in graph.inputs:
        register(value)
    sweep(graph, rule)
