"""The graph of a model's gradients."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.autodiff import backpropagate
from graphport.autodiff.watch import Names, Watch, reaching, watched
from graphport.errors import GraphportError
from graphport.ir import Graph, Node, Value
from graphport.passes import optimize


def gradient_graph(
    graph: Graph,
    of: str,
    wrt: Sequence[str],
    seeded: bool = False,
    keep_outputs: bool = False,
    feed_weights: bool = False,
    fused: bool = True,
) -> Graph:
    """See `Model.gradients`. With `fused`, the forward pass is optimized first, and only `wrt` keep their names."""
    names = Names(graph)
    of = names.find(of)
    chosen = {
        item: [names.find(item)] if names.exact(item) or not {*"*?["} & {*item} else names.matching(item)
        for item in wrt
    }
    labels = {names.values[name]: name for group in chosen.values() for name in group}
    kept = graph.output_names if keep_outputs else []
    result = watched(graph, labels, [names.values[name] for name in (of, *kept)])

    reached = reaching(result.outputs[0])
    wanted = {name: labels[names.values[name]] for group in chosen.values() for name in group}
    if not wanted:
        raise GraphportError("Name at least one tensor to take the gradient with respect to.")
    for item, group in chosen.items():
        if reached.isdisjoint(wanted[name] for name in group):
            raise GraphportError(f"{of!r} does not depend on {item!r}, so there is no gradient to take.")
    wanted = {name: label for name, label in wanted.items() if label in reached}
    watches = {node.op.label: node for node in result.nodes if isinstance(node.op, Watch)}
    sources = [watches[label].output for label in wanted.values()]

    result.outputs = [*result.outputs, *sources]  # so that no pass drops them
    if fused:
        optimize(result)
    target, *forward = result.outputs[: 1 + len(kept)]
    with result:
        nodes = list(result.nodes)
        seed = result.add_input(target.type, f"seed/{of}") if seeded else ops.ones_like(target)
        found = backpropagate(nodes, {target: seed}, sources)
        grads = [ops.zeros_like(source) if grad is None else grad for source, grad in zip(sources, found)]
    result.outputs, result.output_names = [*forward, *grads], [*kept, *[f"grad/{name}" for name in wanted]]
    if len(set(result.output_names)) < len(result.output_names):
        raise GraphportError("A kept output has the name of one of the new gradients; leave the outputs out.")
    for label, node in watches.items():
        result.replace(node.output, _unwatched(result, node, label, feed_weights))
    result.prune()
    return result


def _unwatched(graph: Graph, watch: Node, label: str, feed_weights: bool) -> Value:
    (source,) = watch.inputs
    if not (feed_weights and source.is_constant):
        return source
    graph.defaults[label] = source
    return graph.add_input(source.type, label)
