"""The sweep that applies local rules, and what rules use to look at the graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from graphport.ir import Graph, Node, Op, Results, Value, as_list
from graphport.ir.value import OPS

Rule = Callable[..., Results | None]
Function = TypeVar("Function", bound=Rule)


class Rules:
    """Rules by the op at their root. A rule takes that node and builds its replacement, or returns None."""

    def __init__(self) -> None:
        self._by_op: dict[type[Op], list[Rule]] = {}

    def on(self, *roots: type[Op]) -> Callable[[Function], Function]:
        def register(rule: Function) -> Function:
            for root in roots:
                self._by_op.setdefault(root, []).append(rule)
            return rule

        return register

    def __call__(self, graph: Graph, *context: Any) -> None:
        """Each rule gets `context` after the node."""
        rules_for: Callable[[Any], list[Rule]] = cache(self._rules_for)

        def apply(node: Node) -> Results | None:
            for rule in rules_for(type(node.op)):
                if (results := rule(node, *context)) is not None:
                    return results
            return None

        def run(graph: Graph) -> None:
            if any(rules_for(type(node.op)) or node.op.graphs for node in graph.nodes):
                sweep(graph, apply, run)

        run(graph)

    def _rules_for(self, op: type[Op]) -> list[Rule]:
        """A rule on a family's base class is for all its members."""
        families = [base for base in op.__mro__[1:] if base in self._by_op and OPS.get(base.name) is not base]
        return [rule for root in (op, *families) for rule in self._by_op.get(root, ())]


def sweep(graph: Graph, rule: Rule, on_nested: Callable[[Graph], None] | None = None) -> None:
    """Offer each node, in order, to `rule`; then the nodes that it builds."""
    pending, graph.nodes = graph.nodes[::-1], []
    nodes, has_changed = graph.nodes, False
    with graph:
        while pending:
            node = pending.pop()
            if on_nested:
                for nested in node.op.graphs:
                    on_nested(nested)
            start = len(nodes)
            results = rule(node)
            if results is None:
                while len(nodes) > start:
                    nodes.pop().detach()
                nodes.append(node)
                continue
            built, has_changed = nodes[start:], True
            del nodes[start:]
            for old, new in zip(node.outputs, as_list(results), strict=True):
                keep_type(old, new)
                graph.replace(old, new)
            _release(node)
            for new in reversed(built):  # one that the rule built in vain would be offered, and built, for ever
                if new.op.has_effect or new.op.graphs or new.is_used:
                    pending.append(new)
                else:
                    new.detach()
    if has_changed:
        graph.prune()


def keep_type(old: Value, new: Value) -> None:
    """Later nodes were inferred with the old value's symbols, so a value that is new takes them over."""
    if new.node is not None and not new.uses and getattr(old.type, "shape", None) is not None and new.size is None:
        new.type = old.type


def _release(node: Node) -> None:
    """Detach a replaced node, and whatever only it needed, so that use counts stay exact."""
    dead = [node]
    while dead:
        node = dead.pop()
        node.detach()
        for producer in {value.node for value in node.inputs}:
            if producer and not producer.op.graphs and not producer.is_used:
                dead.append(producer)


def made_by(value: Value, op: type[Op] | tuple[type[Op], ...]) -> Any:
    """The node that computes `value`, if its op is one of these; else None."""
    return value.node if value.node is not None and isinstance(value.node.op, op) else None


def only_for(value: Value, op: type[Op] | tuple[type[Op], ...]) -> Any:
    """`made_by`, for a value that a single node reads and that can therefore be fused away."""
    return made_by(value, op) if len(value.uses) == 1 else None


def scalar_of(value: Value) -> Any:
    """The one number that a constant holds throughout; None for any other value."""
    data = value.data
    if data is None or data.size == 0 or data.dtype.kind not in "biufV":
        return None
    first = data.flat[0]
    is_uniform = not any(data.strides) or (data.flat[-1] == first and (data == first).all())
    return first.item() if is_uniform else None
