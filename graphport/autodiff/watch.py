"""Finding the tensors that a gradient is taken of, and shielding them from folding and from the passes."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError, suggest
from graphport.ir import Graph, Node, TensorType, Value, dtype_name, is_float


class Watch(ops.Identity):
    """Marks a tensor whose gradient is wanted. No pass folds, merges or moves it."""

    label: str
    is_random = True

    def layout_inputs(self, node: Node) -> int:
        return 0


class Names:
    """A graph's tensors by name: inputs, outputs, inner tensors, and weights, even those that were folded."""

    def __init__(self, graph: Graph) -> None:
        self.values: dict[str, Value] = {}
        self.weights: list[str] = []
        seen: set[Value] = set()
        pending = [value for node in graph.walk() for value in node.inputs if value.is_constant]
        pending += [value for node in graph.walk() for inner in node.op.graphs for value in inner.outputs]
        for value in pending:
            if value.is_constant and value not in seen:
                seen.add(value)
                pending += value.origin.inputs if value.origin else ()
                if value.name and self.values.setdefault(value.name, value) is value and value.origin is None:
                    self.weights += [value.name] * is_float(value.dtype)
        own = [*graph.inputs, *[value for node in graph.nodes for value in node.outputs]]
        self.values |= {value.name: value for value in own if value.name} | dict(zip(graph.output_names, graph.outputs))

    def exact(self, name: str) -> str | None:
        return next((spelling for spelling in (name, f"{name}:0") if spelling in self.values), None)

    def find(self, name: str) -> str:
        """The full name of a float tensor."""
        found = self.exact(name)
        if found is None:
            hint = suggest(name, self.values) or " One that the outputs do not need is not part of the model."
            raise GraphportError(f"The model has no tensor named {name!r} outside its loops and branches.{hint}")
        type = self.values[found].type
        if not isinstance(type, TensorType) or not is_float(type.dtype):
            kind = dtype_name(type.dtype) if isinstance(type, TensorType) else type
            raise GraphportError(f"{found!r} is of type {kind}; only real floating-point tensors have gradients.")
        return found

    def matching(self, pattern: str) -> list[str]:
        """The weights that a pattern selects."""
        found = [name for name in self.weights if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}:0")]
        if not found:
            raise GraphportError(f"No weight matches {pattern!r}.{suggest(pattern, self.weights)}")
        return found


def watched(graph: Graph, labels: dict[Value, str], outputs: Sequence[Value]) -> Graph:
    """A copy of `graph` with these outputs, in which each labelled value passes through a Watch."""
    if baked := [label for value, label in labels.items() if value.is_baked]:
        raise UnsupportedError(f"{baked[0]!r} is a setting of an op, not an operand, so it has no gradient.")
    result = Graph()
    unfolded: dict[Value, Value] = {}

    def watch(old: Value, new: Value) -> Value:
        return result.append(Watch(label=labels[old]), [new], [new.type])[0] if old in labels else new

    def unfold(value: Value) -> Value:
        """A constant, with the folding undone that led to it from a watched weight."""
        if value not in unfolded:
            new, origin = value, value.origin
            if origin and (inputs := [unfold(source) for source in origin.inputs]) != origin.inputs:
                with result:
                    new = origin.op.apply(*inputs)[value.index]
            unfolded[value] = watch(value, new)
        return unfolded[value]

    def replay(source: Graph, inputs: Sequence[Value], wanted: Sequence[Value] | None = None) -> list[Value]:
        values = {old: watch(old, new) for old, new in zip(source.inputs, inputs)}

        def read(value: Value) -> Value:
            return unfold(value) if value.is_constant else values[value]

        for node in source.nodes:
            for old, new in zip(node.outputs, node.op.rebuild(replay, *map(read, node.inputs))):
                if new.node is not None and new.name is None:
                    new.name = old.name
                values[old] = watch(old, new)
        return [read(value) for value in (source.outputs if wanted is None else wanted)]

    with result:
        result.outputs = replay(graph, list(result.adopt_interface(graph).values()), outputs)
    result.prune()
    return result


def reaching(value: Value) -> set[str]:
    """The labels of the watched tensors that `value` is computed from."""
    seen, pending = {value.node}, [value.node]
    while pending:
        if node := pending.pop():
            fresh = {source.node for source in node.inputs} - seen
            seen |= fresh
            pending += fresh
    return {node.op.label for node in seen if node and isinstance(node.op, Watch)}
