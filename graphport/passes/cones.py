"""The part of a graph that some values depend on: finding it, comparing it, and building it again elsewhere."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from graphport import ops
from graphport.ir import Graph, Node, TensorType, Value, inline, is_integer

_DEEPEST_COMPARISON = 12


def cone(graph: Graph, wanted: Iterable[Value], given: Collection[Value] = (), effects: bool = False) -> list[Node]:
    """The nodes that compute `wanted` from `given` and the graph's inputs, in order; and those with an effect."""
    needed, nodes = set(wanted), []
    for node in reversed(graph.nodes):
        if any(value in needed and value not in given for value in node.outputs) or (effects and node.op.holds_effect):
            needed.update(node.inputs)
            nodes.append(node)
    return nodes[::-1]


def replay(graph: Graph, given: dict[Value, Value], wanted: list[Value], effects: bool = False) -> list[Value]:
    """Build `wanted`, values of `graph`, in the current graph, from what stands for the values in `given`."""
    values = dict(given)
    for node in cone(graph, wanted, given, effects):
        outputs = node.op.rebuild(inline, *[values.get(value, value) for value in node.inputs])
        for old, new in zip(node.outputs, outputs, strict=True):
            values.setdefault(old, new)
            if new.name is None and new.node is not None:
                new.name = old.name
    return [values.get(value, value) for value in wanted]


def uncast(index: Value) -> Value:
    """A size or an index, before it was cast between the two dtypes that hold those."""
    while type(index.op) is ops.Cast and index.node and all(map(is_index, (index, index.node.inputs[0]))):
        index = index.node.inputs[0]
    return index


def is_index(value: Value) -> bool:
    return value.dtype.kind == "i" and value.dtype.itemsize >= 4


def same_number(first: Value, second: Value, depth: int = _DEEPEST_COMPARISON) -> bool:
    """Whether two small integer tensors are sure to be equal."""
    if first is second:
        return True
    if not all(isinstance(v.type, TensorType) and is_integer(v.dtype) and (v.size or 99) < 99 for v in (first, second)):
        return False
    if first.shape == second.shape and None not in first.content and first.content == second.content:
        return True
    first, second = uncast(first), uncast(second)
    if not (depth and first.node and second.node) or first.op != second.op or first.node.op.is_random:
        return first is second
    ours, theirs = first.node.inputs, second.node.inputs
    is_alike = first.index == second.index and len(ours) == len(theirs)
    return is_alike and all(same_number(a, b, depth - 1) for a, b in zip(ours, theirs))
