"""Lists that are just the rows of a tensor give way to that tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import INT64, Graph, Node, Results, Value, inline
from graphport.ops import sequence
from graphport.ops.sequence import SequenceUnstack, length, list_type
from graphport.passes.cones import same_number, uncast
from graphport.passes.rewrite import Rules, made_by

rules = Rules()  # `loops` adds its own, since each kind makes room for the other
LIST_OPS = sequence.SequenceOp
_READS = (sequence.SequenceAt, sequence.SequenceRead, sequence.SequenceTake, sequence.SequenceLength)


def _rows(items: Value) -> Value | None:
    unstack = made_by(items, SequenceUnstack)
    return unstack.inputs[0] if unstack else None


def _counts_up(positions: Value) -> bool:
    """Whether the vector is 0, 1, 2, ..."""
    if positions.is_constant:
        return np.array_equal(positions.constant, np.arange(positions.size or 0))
    span = made_by(uncast(positions), ops.Range)
    return bool(span) and span.inputs[0].content == (0,) and span.inputs[2].content == (1,)


def covers(positions: Value, items: Value) -> bool:
    """Whether the positions are all those of the list, in order."""
    if not _counts_up(positions):
        return False
    span = made_by(uncast(positions), ops.Range)
    measure = span and made_by(uncast(span.inputs[1]), sequence.SequenceLength)
    return positions.shape[0] == list_type(items).length or bool(measure and measure.inputs[0] is items)


@rules.on(sequence.SequenceAt, sequence.SequenceRead)
def read_row(node: Node) -> Value | None:
    rows = _rows(node.inputs[0])
    return None if rows is None else ops.Gather()(rows, ops.reshape(uncast(node.inputs[1]), []))


@rules.on(sequence.SequenceLength)
def count_rows(node: Node) -> Value | None:
    (items,) = node.inputs
    if reserve := made_by(items, sequence.SequenceReserve):
        return ops.cast(reserve.inputs[0], INT64)
    rows = _rows(items)
    return None if rows is None else ops.dim(rows, 0)


@rules.on(sequence.SequenceTake)
def take_rows(node: Node) -> Value | None:
    items, positions, _ = node.inputs
    if (rows := _rows(items)) is None:
        return None
    if covers(positions, items):
        return items
    is_prefix = _counts_up(positions) and positions.is_constant
    return SequenceUnstack()(rows[: positions.size] if is_prefix else ops.Gather()(rows, positions))


@rules.on(sequence.SequenceStack)
def stack_rows(node: Node) -> Value | None:
    if (rows := _rows(node.inputs[0])) is None or not rows.has_rank or not node.output.has_rank:
        return rows
    # With no row to show them, the sizes are those that the node was told.
    sizes = zip(node.output.shape, ops.dims(rows))
    return ops.reshape(rows, [told if isinstance(told, int) else found for told, found in sizes])


@rules.on(sequence.ConcatFromSequence)
def join_rows(node: Any) -> Value | None:
    if (rows := _rows(node.inputs[0])) is None or not rows.has_rank:
        return None
    axis = node.op.axis % node.output.rank if node.output.has_rank else None
    if axis is None:
        return None
    moved = ops.move_axis(rows, 0, axis)
    sizes = ops.dims(moved)
    return (
        moved
        if node.op.new_axis
        else ops.reshape(moved, [*sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :]])
    )


@rules.on(sequence.SequenceScatter)
def absorb_earlier_write(node: Node) -> Value | None:
    """A scan writes its first element before its loop."""
    items, positions, rows = node.inputs
    if not (write := made_by(items, sequence.SequenceSet)):
        return None
    before, position, item = write.inputs
    if not (item.has_rank and rows.has_rank and item.shape == rows.shape[1:]):
        return None
    positions = ops.vector([sequence.from_start(position, before), positions])
    return node.op(before, positions, ops.concat([ops.expand_dims(item, 0), rows], 0))


@rules.on(sequence.SequenceScatter)
def scatter_rows(node: Node) -> Value | None:
    items, positions, rows = node.inputs
    old, reserve = _rows(items), made_by(items, sequence.SequenceReserve)
    is_fresh = bool(reserve) or (old is None and list_type(items).length == 0)
    if not is_fresh and not (old is not None and old.has_rank and rows.has_rank and old.shape[1:] == rows.shape[1:]):
        return None
    count, given = reserve.inputs[0] if reserve else length(items), ops.dim(rows, 0)
    row_shape, zero = ops.shape_of(rows)[1:], ops.zero(rows.dtype)
    if _counts_up(positions):
        if count.content == (0,) or same_number(count, given) or covers(positions, items):
            return SequenceUnstack()(rows)
        spare = ops.Maximum()(ops.cast(count, INT64) - given, 0)
        rest = ops.full([spare, row_shape], zero) if old is None else old[given:]
        return SequenceUnstack()(ops.concat([rows, rest], 0))
    # Each slot takes the last row that was written to it, else its old row, else zeros.
    positions, count = ops.cast(positions, INT64), ops.cast(count, INT64)
    slots = ops.arange(ops.Max()(ops.vector([count, positions + 1])))
    earlier = [ops.full([1, row_shape], zero)] + ([] if old is None else [old])
    sources = ops.zeros_like(slots) if old is None else ops.Where()(slots < count, slots + 1, 0)
    numbers = ops.arange(given) + (1 if old is None else count + 1)
    sources = ops.ScatterNd(reduction="max")(sources, ops.expand_dims(positions, -1), numbers)
    return SequenceUnstack()(ops.Gather()(ops.concat([*earlier, rows], 0), sources))


def _formals(node: Node, captured: Value) -> list[Value] | None:
    """What the graphs of an If or While call a value that they capture; None if it is also the start of a state."""
    own = 1 if isinstance(node.op, ops.If) else 2 + node.op.states  # type: ignore[attr-defined]
    if captured in node.inputs[:own]:
        return None
    places = [index - len(node.inputs) for index, value in enumerate(node.inputs) if value is captured]
    return [graph.inputs[place] for graph in node.op.graphs for place in places]


def _is_only_read(items: Value, reader: Node) -> bool:
    if not isinstance(reader.op, ops.If | ops.While):
        return isinstance(reader.op, _READS)
    formals = _formals(reader, items)
    return formals is not None and all(_is_only_read(formal, inner) for formal in formals for inner in formal.uses)


@rules.on(ops.If, ops.While)
def capture_rows(node: Node) -> Results | None:
    """Moves the unstacking into the nested graphs, where the reads then swallow it."""
    moved = {v: rows for v in node.inputs if (rows := _rows(v)) is not None and _is_only_read(v, node)}

    def with_rows(graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        return inline(graph, [SequenceUnstack()(moved[value]) if value in moved else value for value in inputs])

    return node.op.rebuild(with_rows, *node.inputs) if moved else None
