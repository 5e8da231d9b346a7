"""Removing transposes by changing the layout of whole regions.

A region is a connected set of nodes that a transpose can move through. It takes another layout only if the
transposes at its border then cost strictly less.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

from graphport import ops
from graphport.ir import Graph, Node, Results, Shape, Value, as_list
from graphport.passes.rewrite import made_by, sweep

Perm = tuple[int, ...]
_ASSUMED_SIZE = 32  # of an open dimension
_MOST_ROUNDS = 4
_MOST_CANDIDATES = 3
_MOST_READERS = 16  # that are searched for a transpose to share
# A tensor that now holds "name" transposed by (0, 3, 1, 2) is called "name.T0312", so it can still be compared.
_TRANSPOSED_NAME = re.compile(r"(.+)\.T(\d+)(:0)?")


def optimize_layout(graph: Graph) -> None:
    for node in graph.nodes:
        for nested in node.op.graphs:
            optimize_layout(nested)
    for _ in range(_MOST_ROUNDS):
        perms, has_more = _plan(graph)
        if perms:
            sweep(graph, partial(_rewrite, perms))
        if not has_more:
            break


def compose(first: Sequence[int], second: Sequence[int]) -> Perm:
    """The one transpose that does `first` and then `second`."""
    return tuple([first[axis] for axis in second])


def split_name(name: str, rank: int) -> tuple[str, Perm]:
    """The tensor that the name refers to, and how it is transposed."""
    match = _TRANSPOSED_NAME.fullmatch(name)
    perm = tuple(map(int, match[2])) if match else ()
    return (match[1], perm) if match and sorted(perm) == list(range(rank or len(perm))) else (name, tuple(range(rank)))


def moves_data(shape: Shape, perm: Sequence[int]) -> bool:
    order = [axis for axis in perm if shape[axis] != 1]
    return order != sorted(order)


def transposed(x: Value, perm: Sequence[int]) -> Value:
    """A transpose that merges with the one that made `x`."""
    if before := made_by(x, ops.Transpose):
        source = before.inputs[0]
        if source.name is None and source.node is not None and x.name and x.rank < 10:
            stem, earlier = split_name(x.name, x.rank)
            order = compose(earlier, ops.inverse(before.op.perm))
            source.name = stem if order == tuple(range(x.rank)) else f"{stem}.T{''.join(map(str, order))}"
        x, perm = source, compose(before.op.perm, perm)
    return ops.transpose(x, perm)


def _rewrite(perms: dict[Node, Perm], node: Node) -> Results | None:
    if (perm := perms.get(node)) is None:
        is_second = isinstance(node.op, ops.Transpose) and made_by(node.inputs[0], ops.Transpose)
        return transposed(node.inputs[0], node.op.perm) if is_second else None  # type: ignore[attr-defined]
    count = node.op.layout_inputs(node)
    inputs = [aligned(x, perm) for x in node.inputs[:count]]
    outputs = as_list(node.op.permuted(perm, *inputs, *node.inputs[count:]))
    return [ops.transpose(y, ops.inverse(perm)) if y.rank == len(perm) else y for y in outputs]


def aligned(x: Value, perm: Perm) -> Value:
    """An operand that broadcasts against a tensor, for use with that tensor transposed."""
    return transposed(ops.expand_dims(x, *range(len(perm) - x.rank)), perm) if x.rank else x


class _Region:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.nodes: dict[Node, int] = {}  # -> its number of layout inputs
        self.inputs: dict[Value, None] = {}
        self.outputs: dict[Value, list[Node]] = {}  # -> the readers outside

    def holds_use(self, node: Node, value: Value) -> bool:
        return node in self.nodes and max(value.uses[node]) < self.nodes[node]

    def candidates(self) -> list[Perm]:
        """The layouts that would cancel a transpose at the border, the commonest first."""
        perms = [ops.inverse(x.op.perm) for x in self.inputs if isinstance(x.op, ops.Transpose) and x.rank == self.rank]
        perms += [n.op.perm for readers in self.outputs.values() for n in readers if isinstance(n.op, ops.Transpose)]
        return [perm for perm, _ in Counter(perms).most_common(_MOST_CANDIDATES)]

    def cost(self, perm: Perm) -> int:
        total = 0
        for x in self.inputs:
            shape = (1,) * (self.rank - x.rank) + x.shape
            nearby = islice(x.uses, _MOST_READERS)
            if (before := made_by(x, ops.Transpose)) and x.rank == self.rank:
                is_needed_anyway = not all(self.holds_use(node, x) for node in x.uses)
                if not (is_needed_anyway and perm == tuple(range(self.rank))):
                    total += _cost(before.inputs[0].shape, compose(before.op.perm, perm))
            elif not any(isinstance(node.op, ops.Transpose) and node.op.perm == perm for node in nearby):
                # At equal sizes the graph's input is the better place: what follows then runs in one layout.
                total += max(_cost(shape, perm) - (x.node is None), 0)
        back = ops.inverse(perm)
        for y, readers in self.outputs.items():
            shape = tuple([y.shape[axis] for axis in perm])
            wanted = {compose(back, n.op.perm) if isinstance(n.op, ops.Transpose) else back for n in readers}
            total += sum([_cost(shape, way) for way in wanted])
        return total

    def border(self) -> set[Node]:
        """The transposes and regions next to this one, by their nodes."""
        return {x.node for x in self.inputs if x.node} | {node for readers in self.outputs.values() for node in readers}


def _cost(shape: Shape, perm: Perm) -> int:
    if not moves_data(shape, perm):
        return int(perm != tuple(range(len(perm))))
    size = 2
    for dim in shape:
        size *= dim if isinstance(dim, int) else _ASSUMED_SIZE
    return size


def _regions(graph: Graph) -> list[_Region]:
    """Only those that touch a transpose."""
    seen: set[Node] = set()
    regions = []
    for transpose in graph.nodes:
        if type(transpose.op) is ops.Transpose:
            for seed in (transpose.inputs[0].node, *transpose.output.uses):
                if seed is not None and seed not in seen and _layout_rank(seed) == transpose.output.rank:
                    regions.append(_grow(seed, transpose.output.rank))
                    seen.update(regions[-1].nodes)
    return regions


def _layout_rank(node: Node) -> int:
    inputs = node.inputs[: node.op.layout_inputs(node)]
    return max([x.rank for x in inputs]) if inputs and all(x.has_rank for x in inputs) else 0


def _grow(seed: Node, rank: int) -> _Region:
    region, pending = _Region(rank), [seed]
    region.nodes[seed] = seed.op.layout_inputs(seed)

    def join(node: Node) -> bool:
        if node not in region.nodes and _layout_rank(node) == rank:
            region.nodes[node] = node.op.layout_inputs(node)
            pending.append(node)
        return node in region.nodes

    while pending:
        node = pending.pop()
        for x in node.inputs[: region.nodes[node]]:
            if not x.is_constant and x.rank and not (x.rank == rank and x.node and join(x.node)):
                region.inputs[x] = None
        for y in node.outputs:
            if y.has_rank and y.rank == rank:
                inside = {n for n in y.uses if max(y.uses[n]) < n.op.layout_inputs(n) and join(n)}
                if outside := [n for n in y.uses if n not in inside and not isinstance(n.op, ops.ShapeOf)]:
                    region.outputs[y] = outside
    return region


def _plan(graph: Graph) -> tuple[dict[Node, Perm], bool]:
    """The layout for each node that changes, and whether a region had to wait for its neighbour."""
    perms: dict[Node, Perm] = {}
    claimed: set[Node] = set()
    has_more = False
    for region in _regions(graph):
        best = min([tuple(range(region.rank)), *region.candidates()], key=region.cost)
        if best != tuple(range(region.rank)):
            border = {node for node in region.border() if isinstance(node.op, ops.Transpose)}
            if claimed.isdisjoint(border):
                perms.update(dict.fromkeys(region.nodes, best))
                claimed |= border
            else:
                has_more = True
    return perms, has_more
