"""Folding constants, merging duplicates and dropping what nothing needs."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import Graph, Node, Results, Value
from graphport.passes.rewrite import sweep

_COMPARED_SIZE = 64  # elements; larger constants are equal only to themselves


def clean_up(graph: Graph) -> None:
    seen: dict[Any, Node] = {}
    identities: dict[Value, Any] = {}

    def identity(value: Value) -> Any:
        if value.data is None or value.data.size > _COMPARED_SIZE or value.data.dtype.hasobject:
            return value
        if value not in identities:
            identities[value] = (value.data.dtype.num, value.data.shape, value.data.tobytes())
        return identities[value]

    def rule(node: Node) -> Results | None:
        op = node.op
        if type(op) is ops.Identity:
            return node.inputs
        if op.is_random or op.has_effect or op.graphs:
            return None
        if all(value.graph is None for value in node.inputs):
            folded = op.apply(*node.inputs)
            if all(value.is_constant for value in folded):
                return folded
        if (simpler := op.simplify(*node.inputs)) is not None:
            return simpler
        key = (op, *map(identity, node.inputs))
        twin = seen.setdefault(key, node)
        if twin is not node and any(value.uses for value in twin.outputs):
            return twin.outputs
        seen[key] = node
        return None

    sweep(graph, rule, clean_up)
