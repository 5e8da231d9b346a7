"""Saving work around 1x1 convolutions, which treat every position alike."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import FLOAT32, Graph, Node, Value, is_static
from graphport.ops.conv import Conv
from graphport.ops.pool import AveragePool
from graphport.passes.rewrite import Rules, only_for, sweep

_FARTHEST = 16  # nodes that a stride moves up
reorder_pooling = Rules()


def is_pointwise(node: Any) -> bool:
    if type(node.op) is not Conv or node.op.auto_pad or any(node.op.pads) or node.output.dtype != FLOAT32:
        return False
    return node.inputs[1].has_rank and all(size == 1 for size in node.inputs[1].shape[2:])


def _commute(conv: Any, pool: Any) -> bool:
    """An average commutes with a bias too, unless padding counts in it."""
    counts_padding = pool.op.count_include_pad and (pool.op.auto_pad or any(pool.op.pads) or pool.op.ceil_mode)
    return is_pointwise(conv) and max(conv.op.strides) == 1 and not counts_padding


@reorder_pooling.on(AveragePool)
def pool_first_if_it_shrinks(node: Any) -> Value | None:
    conv = only_for(node.inputs[0], Conv)
    if not conv or not _commute(conv, node) or max(node.op.strides) == 1:
        return None
    return conv.op(node.op(conv.inputs[0]), *conv.inputs[1:])


@reorder_pooling.on(Conv)
def convolve_first_if_it_narrows(node: Any) -> Value | None:
    pool = only_for(node.inputs[0], AveragePool)
    if not pool or not _commute(node, pool) or max(pool.op.strides) > 1:
        return None
    before, after = node.inputs[0].shape[1], node.output.shape[1]
    return pool.op(node.op(pool.inputs[0], *node.inputs[1:])) if is_static((before, after)) and after < before else None


def hoist_strides(graph: Graph) -> None:
    """A strided 1x1 convolution skips most positions, so the layers that only feed it need not compute them."""
    if not any(is_pointwise(node) and max(node.op.strides) > 1 for node in graph.nodes):  # type: ignore[attr-defined]
        return
    sparse: dict[Value, tuple[tuple[int, ...], int]] = {}  # read only at these strides, this far above the reader

    def reading(node: Any, x: Value) -> tuple[tuple[int, ...], int] | None:
        if is_pointwise(node) and x not in node.inputs[1:] and max(node.op.strides) > 1:
            return node.op.strides, 0
        is_local = node.outputs and node.output in sparse
        return sparse[node.output] if is_local and (type(node.op) is not Conv or is_pointwise(node)) else None

    for node in reversed(graph.nodes):
        if _can_skip_positions(node) and (found := [reading(user, node.output) for user in node.output.uses]):
            strides = {item and item[0] for item in found}
            distance = 1 + max(item[1] if item else _FARTHEST for item in found)
            if len(strides) == 1 and distance <= _FARTHEST and found[0]:
                sparse[node.output] = found[0][0], distance

    saving: set[Value] = set()  # those that a convolution goes into
    for node in graph.nodes:
        if node.outputs and node.output in sparse and (type(node.op) is Conv or not saving.isdisjoint(node.inputs)):
            saving.add(node.output)
    thinned: dict[tuple[Value, tuple[int, ...]], Value] = {}

    def thin(x: Value, strides: tuple[int, ...]) -> Value:
        if _is_uniform(x, len(strides)):
            return x
        if (x, strides) not in thinned:
            node: Any = x.node
            if x not in sparse:
                y = AveragePool(kernel=(1,) * len(strides), strides=strides)(x)
            elif type(node.op) is not Conv:
                y = node.op(*[thin(operand, strides) for operand in node.inputs])
            elif node.inputs[0] in sparse:
                y = node.op(thin(node.inputs[0], strides), *node.inputs[1:])
            else:
                y = node.op.replace(strides=strides)(*node.inputs)
            thinned[x, strides] = y
        return thinned[x, strides]

    def rule(node: Any) -> Value | None:
        if not (is_pointwise(node) and max(node.op.strides) > 1 and node.inputs[0] in saving):
            return None
        x = thin(node.inputs[0], node.op.strides)
        return node.op.replace(strides=(1,) * len(node.op.strides))(x, *node.inputs[1:])

    sweep(graph, rule)


def _is_uniform(x: Value, count: int) -> bool:
    return all(size == 1 for size in x.shape[-count:])


def _can_skip_positions(node: Node) -> bool:
    op = node.op
    if type(op) is Conv:
        return not op.auto_pad and max(op.strides) == 1 and all(x.is_constant for x in node.inputs[1:])
    if not isinstance(op, ops.Elementwise) or op.is_random or not all(x.has_rank for x in node.inputs):
        return False
    y = node.output
    is_whole = [x.dtype == FLOAT32 and x.shape == y.shape and not x.is_constant for x in node.inputs]
    return y.rank > 2 and all(whole or _is_uniform(x, y.rank - 2) for x, whole in zip(node.inputs, is_whole))
