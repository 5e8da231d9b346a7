"""The gradients of If and While. Both run their nested graphs once more, and go backward through that."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from graphport import ops
from graphport.autodiff import reverse
from graphport.errors import UnsupportedError
from graphport.ir import Graph, Node, OptionalType, TensorType, Value, constant, current_graph, inline
from graphport.ops.sequence import SequenceAt, SequenceEmpty, SequenceInsert, add_gradients, zeros_for

Found = list[tuple[Value, Value]]  # an input and a gradient of it


def through_nested(node: Node, grads: Mapping[Value, Value], varying: Collection[Value]) -> Found:
    if any(op.is_random for op in node.op.with_nested()):
        raise UnsupportedError("it holds a random or stateful op, which would not give the same values again")
    if any(isinstance(value.type, OptionalType) for value in (*node.inputs, *node.outputs)):
        raise UnsupportedError("gradients cannot pass through it beside an optional value")
    return (_through_if if isinstance(node.op, ops.If) else _through_while)(node, grads, varying)


def _pull_back(
    graph: Graph, inputs: Sequence[Value], seeds: Sequence[tuple[Value, Value]], wrt: Sequence[Value]
) -> list[Value]:
    """Build `graph` on `inputs`; then the gradients of its values `wrt`, given those of its values in `seeds`.

    For an integer among `wrt`, which has no gradient, its value is given.
    """
    building, values = current_graph(), dict[Value, Value]()
    start, floats = len(building.nodes), list(filter(reverse.carries_gradient, wrt))

    def bind(olds: Sequence[Value], news: Sequence[Value]) -> None:
        for old, new in zip(olds, news, strict=True):
            values[old] = reverse.set_apart(new) if old in floats else new

    bind(graph.inputs, inputs)
    for node in graph.nodes:
        bind(node.outputs, node.op.rebuild(inline, *[values.get(value, value) for value in node.inputs]))
    incoming = reverse.summed([(values.get(value, value), grad) for value, grad in seeds])
    found = reverse.backpropagate(building.nodes[start:], incoming, [values[value] for value in floats])
    values |= {value: zeros_for(values[value]) if grad is None else grad for value, grad in zip(floats, found)}
    return [values.get(value, value) for value in wrt]


def _through_if(node: Node, grads: Mapping[Value, Value], varying: Collection[Value]) -> Found:
    condition, *captures = node.inputs
    places = [index for index, value in enumerate(captures) if value in varying]

    def backward(branch: Graph) -> list[Value]:
        seeds = [(result, grads[output]) for result, output in zip(branch.outputs, node.outputs) if output in grads]
        return _pull_back(branch, captures, seeds, [branch.inputs[index] for index in places])

    found = ops.cond(condition, *[partial(backward, branch) for branch in node.op.graphs])
    return [(captures[index], grad) for index, grad in zip(places, found)]


def _active_values(node: Any, grads: Mapping[Value, Value], varying: Collection[Value]) -> set[Value]:
    """The body's values that both vary and matter, over any number of steps."""
    body, count = node.op.body, node.op.states
    carried = list(zip(body.outputs[1 : 1 + count], body.inputs[1:]))
    edges = [(inner.inputs, inner.outputs) for inner in body.nodes if inner.op.is_differentiable]
    edges += [([result], [formal]) for result, formal in carried]

    def spread(reached: set[Value], edges: Sequence[tuple[Sequence[Value], Sequence[Value]]]) -> set[Value]:
        size = -1
        while size < len(reached):
            size = len(reached)
            for sources, targets in edges:
                if not reached.isdisjoint(sources):
                    reached.update(filter(reverse.carries_gradient, targets))
        return reached

    sources = {formal for formal, actual in zip(body.inputs[1:], node.inputs[2:]) if actual in varying}
    ends = [*body.inputs[1 : 1 + count], *body.outputs[1 + count :]]
    targets = {end for end, output in zip(ends, node.outputs) if output in grads}
    return spread(sources, edges) & spread(targets, [edge[::-1] for edge in reversed(edges)])


def _record(node: Any) -> tuple[Value, Callable[[Value], list[Value]]]:
    """Run the loop again: the number of steps, and a function that gives the states with which a step began."""
    op, (limit, go, *inputs) = node.op, node.inputs
    count, formals = op.states, op.body.inputs[1 : 1 + op.states]
    stacked = [index for index, formal in enumerate(formals) if op.is_steady(formal, inputs)]
    listed = [i for i, formal in enumerate(formals) if i not in stacked and isinstance(formal.type, TensorType)]

    def step(number: Value, _: Value, *carried: Value) -> list[Value]:
        go_on, *results = inline(op.body, [number, *carried[:count], *inputs[count:]])
        longer = [SequenceInsert()(history, carried[index]) for history, index in zip(carried[count:], listed)]
        return [go_on, number + 1, *results[:count], *longer, *[carried[index] for index in stacked]]

    empty = [SequenceEmpty(dtype=formals[index].dtype)() for index in listed]
    steps, *results = ops.loop(step, [constant(0), *inputs[:count], *empty], limit, go)
    histories = dict(zip(listed + stacked, results[count:]))

    def states_at(number: Value) -> list[Value]:
        # A list cannot hold lists, so those come from running the first steps yet again.
        again = op.rebuild(inline, number, go, *inputs) if len(histories) < count else []
        return [
            histories[i][number] if i in stacked else SequenceAt()(histories[i], number) if i in listed else again[i]
            for i in range(count)
        ]

    return ops.steps_within(limit) if op.is_counted(go) else steps, states_at


def _row_reads(node: Any, formal: Value) -> list[Any]:
    """The gathers that read a shared tensor, if nothing else does.

    Their gradients are stacked and added up once, where a sum in the loop would copy the tensor in each step.
    """
    reads = [reader for reader in formal.uses if type(reader.op) is not ops.ShapeOf]
    is_plain = all(
        type(reader.op) is ops.Gather and formal.has_rank and node.op.is_steady(reader.inputs[1], node.inputs[2:])
        for reader in reads
    )
    return reads if is_plain else []


def _through_while(node: Any, grads: Mapping[Value, Value], varying: Collection[Value]) -> Found:
    body, count, inputs = node.op.body, node.op.states, node.inputs[2:]
    active = _active_values(node, grads, varying)
    outer = dict(zip(body.inputs[1:], inputs))
    states = [index for index in range(count) if body.inputs[1 + index] in active]
    shared = [formal for formal in body.inputs[1 + count :] if formal in active]
    reads = [read for formal in shared for read in _row_reads(node, formal)]
    summed = [formal for formal in shared if not _row_reads(node, formal)]
    formals = [*[body.inputs[1 + index] for index in states], *summed]
    if not formals and not reads:
        return []
    steps, states_at = _record(node)

    def backward(done: Value, *carried: Value) -> list[Value]:
        number = steps - 1 - done
        seeds = [(body.outputs[1 + index], grad) for index, grad in zip(states, carried)]
        items = zip(body.outputs[1 + count :], node.outputs[count:])
        seeds += [(item, grads[output][number]) for item, output in items if output in grads]
        wrt = [*formals, *[read.output for read in reads], *[read.inputs[1] for read in reads]]
        found = _pull_back(body, [number, *states_at(number), *inputs[count:]], seeds, wrt)
        totals = map(add_gradients, carried[len(states) :], found[len(states) :])
        return [*found[: len(states)], *totals, *found[len(formals) :]]

    last = [node.outputs[index] for index in states]
    starts = [*[grads[v] if v in grads else zeros_for(v) for v in last], *[zeros_for(outer[v]) for v in summed]]
    results = ops.repeat(steps, backward, starts)
    found = [(outer[formal], grad) for formal, grad in zip(formals, results)]
    for read, rows, indices in zip(reads, results[len(formals) :], results[len(formals) + len(reads) :]):
        source = outer[read.inputs[0]]
        found.append((source, read.op.spread(ops.move_axis(rows, 0, read.op.axis % source.rank), source, indices)))
    return [(value, grad) for value, grad in found if value in varying]
