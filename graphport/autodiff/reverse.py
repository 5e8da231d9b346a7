"""The backward sweep."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphport import ops
from graphport.autodiff import control
from graphport.autodiff.recurrent import through_lstm
from graphport.errors import GraphportError, Refusal, UnsupportedError
from graphport.ir import Graph, Node, Value, as_list, current_graph, innermost, is_complex, is_float
from graphport.ops.recurrent import Lstm
from graphport.ops.sequence import add_gradients, zeros_for


def carries_gradient(value: Value) -> bool:
    dtype = innermost(value.type).dtype
    return is_float(dtype) or is_complex(dtype)


def backpropagate(nodes: Sequence[Node], seeds: dict[Value, Value], wrt: Sequence[Value]) -> list[Value | None]:
    """Add to the current graph the gradients of `wrt`, given those of `seeds`; None where none flows."""
    varying = set(wrt)
    for node in nodes:
        if node.op.is_differentiable and not varying.isdisjoint(node.inputs):
            varying.update(filter(carries_gradient, node.outputs))
    grads = dict(seeds)
    refusals: list[Refusal] = []
    for node in reversed(nodes):
        if not node.op.is_differentiable or varying.isdisjoint(node.inputs) or grads.keys().isdisjoint(node.outputs):
            continue
        try:
            for value, grad in _input_gradients(node, grads, varying):
                grads[value] = add_gradients(grads[value], grad) if value in grads else grad
        except UnsupportedError as error:
            refusals += error.refusals or [Refusal(node.op.name, node.name, str(error))]
    if refusals:
        raise UnsupportedError.listing("Cannot differentiate", refusals)
    return [grads.get(value) for value in wrt]


def _input_gradients(node: Node, grads: dict[Value, Value], varying: Collection[Value]) -> list[tuple[Value, Value]]:
    op = node.op
    if isinstance(op, ops.If | ops.While):
        return control.through_nested(node, grads, varying)
    if isinstance(op, Lstm) and (fast := through_lstm(node, grads, varying)) is not None:
        return fast
    if not op.defines("gradient") and op.defines("expand"):
        return _through_expansion(node, grads, varying)
    incoming = [grads.get(v) if v in grads or not carries_gradient(v) else zeros_for(v) for v in node.outputs]
    found = []
    for value, rule in zip(node.inputs, op.gradient(node, *incoming)):
        if rule is not None and value in varying:
            grad = rule if isinstance(rule, Value) else rule()
            if op.broadcasts and len(node.inputs) > 1:
                grad = ops.unbroadcast(ops.BroadcastTo()(grad, ops.shape_of(node.output)), value)
            found.append((value, grad))
    return found


def set_apart(value: Value) -> Value:
    """A second value for the same data, whose gradient is only that of its own readers."""
    return current_graph().append(ops.Identity(), [value], [value.type])[0]


def summed(grads: Sequence[tuple[Value, Value]]) -> dict[Value, Value]:
    totals: dict[Value, Value] = {}
    for value, grad in grads:
        totals[value] = add_gradients(totals[value], grad) if value in totals else grad
    return totals


def _through_expansion(node: Node, grads: dict[Value, Value], varying: Collection[Value]) -> list[tuple[Value, Value]]:
    graph = current_graph()
    start = len(graph.nodes)
    inputs = [set_apart(value) if value in varying else value for value in node.inputs]
    results = zip(node.outputs, as_list(node.op.expand(*inputs)))
    seeds = summed([(new, grads[old]) for old, new in results if old in grads])
    pairs = [(old, new) for old, new in zip(node.inputs, inputs) if old in varying]
    found = backpropagate(graph.nodes[start:], seeds, [new for _, new in pairs])
    return [(old, grad) for (old, _), grad in zip(pairs, found) if grad is not None]


def differentiate(graph: Graph, of: str, wrt: Sequence[str]) -> Graph:
    """A new graph whose outputs are the gradients of the sum of `of`."""
    result = graph.copy()
    values = {value.name: value for value in (*result.inputs, *(v for n in result.nodes for v in n.outputs))}
    values.update(zip(result.output_names, result.outputs))
    if missing := [name for name in (of, *wrt) if name not in values]:
        raise GraphportError(f"The model has no tensor named {missing[0]!r}.")
    with result:
        sources = [values[name] for name in wrt]
        grads = backpropagate(list(result.nodes), {values[of]: ops.ones_like(values[of])}, sources)
        result.outputs = [ops.zeros_like(value) if grad is None else grad for value, grad in zip(sources, grads)]
    result.output_names = [f"grad/{name}" for name in wrt]
    result.prune()
    return result
