"""Folding constants, merging duplicates and dropping what nothing needs."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import Graph, Node, Results, Value
from graphport.passes.rewrite import sweep

_COMPARED_SIZE = 64  # elements; larger constants are equal only if they were derived in the same way
_COMPARED_INDICES = 4096  # the same for integers, which are seldom weights


class _Constants:
    """One representative for each group of constants that are known to be equal."""

    def __init__(self) -> None:
        self._by_key: dict[Any, Value] = {}
        self._chosen: dict[Value, Value] = {}

    def representative(self, value: Value) -> Value:
        if value not in self._chosen:
            data, origin = value.data, value.origin
            most = _COMPARED_INDICES if data is not None and data.dtype.kind == "i" else _COMPARED_SIZE
            if data is not None and data.size <= most and not data.dtype.hasobject:
                chosen = self._by_key.setdefault((data.dtype, data.shape, data.tobytes()), value)
            elif origin is None or data is not None:
                chosen = value
            elif type(origin.op) is ops.Identity:
                chosen = self.representative(origin.inputs[0])
            else:
                chosen = self._by_key.setdefault(
                    (origin.op, value.index, *map(self.representative, origin.inputs)), value
                )
            self._chosen[value] = chosen
        return self._chosen[value]


def clean_up(graph: Graph, constants: _Constants | None = None) -> None:
    known = constants or _Constants()
    seen: dict[Any, Node] = {}

    def rule(node: Node) -> Results | None:
        op = node.op
        if type(op) is ops.Identity:
            return node.inputs
        inputs = node.inputs = [x if x.graph is not None else known.representative(x) for x in node.inputs]
        if op.is_random or op.has_effect or op.graphs:
            return None
        if all(x.graph is None for x in inputs):
            folded = op.apply(*inputs)
            if all(y.is_constant for y in folded):
                return folded
        if (simpler := op.simplify(*inputs)) is not None:
            return simpler
        key = (op, *inputs)
        twin = seen.setdefault(key, node)
        if twin is not node and twin.is_used:
            return twin.outputs
        seen[key] = node
        return None

    sweep(graph, rule, lambda nested: clean_up(nested, known))
