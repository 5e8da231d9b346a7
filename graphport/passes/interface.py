"""Changes to a model's inputs and outputs that the user asks for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from graphport import ops
from graphport.errors import GraphportError, suggest
from graphport.ir import Graph, TensorType, Value, inline


def resolve(name: str, known: Collection[str], role: str) -> str:
    """A bare `node` stands for `node:0`."""
    for spelling in (name, f"{name}:0"):
        if spelling in known:
            return spelling
    hint = suggest(name, known) or f" It has: {', '.join(map(repr, known)) or 'none'}."
    raise GraphportError(f"The model has no {role} named {name!r}.{hint}")


def input_names(graph: Graph) -> list[str]:
    return [str(value.name) for value in graph.inputs]


def move_channels(graph: Graph, names: Iterable[str], source: int, destination: int) -> None:
    """Have these inputs and outputs keep their channels on axis `destination` in place of `source`."""
    chosen = {resolve(name, [*input_names(graph), *graph.output_names], "input or output") for name in names}

    def require_channels(name: str | None, value: Value) -> None:
        if not value.has_rank or value.rank < 3:
            raise GraphportError(f"{name!r} is {value.type}, which has no channels to move: that takes rank 3 or more.")

    later, graph.nodes = graph.nodes, []
    with graph:
        for index, old in enumerate(graph.inputs):
            if old.name in chosen:
                require_channels(old.name, old)
                sizes = list(old.shape)
                sizes.insert(destination % old.rank, sizes.pop(source))
                graph.inputs[index] = new = Value(TensorType(old.dtype, tuple(sizes)), graph)
                new.name, old.name = old.name, None
                graph.replace(old, ops.move_axis(new, destination, source))
                if new.name in graph.defaults:
                    graph.defaults[new.name] = ops.move_axis(graph.defaults[new.name], source, destination)
        graph.nodes += later
        outputs = list(graph.outputs)
        for index, name in enumerate(graph.output_names):
            if name in chosen:
                require_channels(name, outputs[index])
                outputs[index] = ops.move_axis(outputs[index], source, destination)
        graph.outputs = outputs


def rename(graph: Graph, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> None:
    """New names for all inputs or all outputs, in order."""
    for role, old, new in (("inputs", input_names(graph), inputs), ("outputs", graph.output_names, outputs)):
        if new and len(new) != len(old):
            raise GraphportError(f"Give one new name for each of the model's {role}: {', '.join(map(repr, old))}.")
    every = [*(inputs or input_names(graph)), *(outputs or graph.output_names)]
    if repeated := [name for name in (*(inputs or ()), *(outputs or ())) if every.count(name) > 1]:
        raise GraphportError(f"Two inputs or outputs would be named {repeated[0]!r}.")
    renamed: Mapping[str, str] = dict(zip(input_names(graph), inputs or input_names(graph)))
    graph.defaults = {renamed[name]: value for name, value in graph.defaults.items()}
    for value in graph.inputs:
        value.name = renamed[str(value.name)]
    graph.output_names = list(outputs or graph.output_names)


def settle_defaults(graph: Graph, use: Iterable[str], ignore: Iterable[str]) -> Graph:
    """A graph in which the optional inputs in `use` are fixed at their defaults and those in `ignore` required."""
    fixed, required = ({resolve(name, graph.defaults, "optional input") for name in names} for names in (use, ignore))
    with Graph() as result:
        values = result.adopt_interface(graph)
        result.outputs = inline(
            graph, [graph.defaults[old.name] if old.name in fixed else values[old] for old in values]
        )
    result.inputs = [value for value in result.inputs if value.name not in fixed]
    result.defaults = {name: value for name, value in graph.defaults.items() if name not in fixed | required}
    result.prune()
    return result
