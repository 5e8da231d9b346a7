"""Recovering Lstm, Gru and Rnn from loops, by what a step computes.

A loop goes only if all its states belong to cells, and all else that it gives can be computed for all steps at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphport import ops
from graphport.ir import Node, Results, TensorType, Value, is_float
from graphport.ops.recurrent import Operands
from graphport.passes.cells import Cell, CellReader, Sum
from graphport.passes.cones import uncast
from graphport.passes.loops import Loop
from graphport.passes.packing import Packing
from graphport.passes.reversals import reversed_axis
from graphport.passes.rewrite import Rules, made_by, scalar_of
from graphport.passes.simplify import RESHAPES, simplify

recover_recurrent = Rules()
_MOST_NODES = 400  # in a body; beyond that it is no cell, and the search would recurse deeply


class _Sequential(Exception):
    """The value cannot be had without running the steps one by one."""


class Mask(NamedTuple):
    """A value of the body that has one flag per sequence, and the flag of a step that counts."""

    flags: Value
    counts: bool


def _is_zeros(value: Value | None) -> bool:
    if value is None:
        return False
    spread = made_by(value, ops.BroadcastTo)
    return _is_zeros(spread.inputs[0]) if spread else value.size == 0 or scalar_of(value) == 0


def _mask_of(condition: Value) -> Mask | None:
    """What a condition is made of, if it is the same across each row of a matrix."""
    if negation := made_by(condition, ops.Not):
        mask = _mask_of(negation.inputs[0])
        return mask and Mask(mask.flags, not mask.counts)
    if not condition.has_rank or condition.rank != 2:
        return None
    if node := made_by(condition, (ops.Tile, ops.BroadcastTo)):
        is_sideways = node.inputs[0].has_rank and node.inputs[0].shape == (condition.shape[0], 1)
        if is_sideways or (isinstance(node.op, ops.Tile) and node.inputs[1].content[0] == 1):
            return _mask_of(node.inputs[0])
    if condition.shape[1] != 1:
        return None
    node = made_by(condition, RESHAPES)
    return Mask(node.inputs[0] if node and node.inputs[0].has_rank and node.inputs[0].rank == 1 else condition, True)


def _choices(value: Value) -> list[tuple[Mask, Value, Value]]:
    """For a Where on whole rows, both readings of (mask, the value where it counts, the value elsewhere)."""
    node = made_by(value, ops.Where)
    if not node or not value.has_rank or value.rank != 2 or not (mask := _mask_of(node.inputs[0])):
        return []
    _, first, second = node.inputs
    return [(mask, first, second), (Mask(mask.flags, not mask.counts), second, first)]


class _Layer(NamedTuple):
    mask: Mask | None
    packing: Any
    output: Value  # [steps, batch, units], packed if there is a mask
    last: Value  # zeros after no step
    is_backward: bool  # the loop reads a reversed sequence, and the op reads the original from its end

    def rows(self) -> Value:
        return _turned(self.packing.unpack(self.output) if self.packing else self.output, self.is_backward)

    def held(self, start: Value) -> Value:
        rows = self.packing.held(self.output, None if _is_zeros(start) else start, self.is_backward)
        return _turned(rows, self.is_backward)


def _turned(rows: Value, is_backward: bool) -> Value:
    return ops.reverse(rows, 0) if is_backward else rows


class _Unrolling:
    """Builds, outside a loop, the values of its body for all steps at once."""

    def __init__(self, loop: Loop) -> None:
        self.loop, self.steps = loop, ops.steps_within(loop.limit)
        self.masks: dict[Value, Mask | None] = dict.fromkeys(loop.states)
        self.updates = dict(loop.next)
        for state in loop.states:
            for mask, update, otherwise in _choices(loop.next[state]):
                if otherwise is state:
                    self.masks[state], self.updates[state] = mask, update
        self.layers: dict[Value, _Layer] = {}  # by the value of the body that is the cell's output
        self.lasts: dict[Value, Value] = {}  # by state
        self._built: dict[tuple[Value, Mask | None], list[Value]] = {}

    def results(self) -> Results | None:
        loop, cells = self.loop, []
        for state in loop.states:
            alike = {other: update for other, update in self.updates.items() if self.masks[other] == self.masks[state]}
            if cell := CellReader(loop, state, alike).read():
                cells.append(cell)
        if not cells:
            return None
        order = {value: index for index, node in enumerate(loop.body.nodes) for value in node.outputs}
        for cell in sorted(cells, key=lambda cell: order[self.updates[cell.states[0]]]):  # one may feed the next
            self._add_layer(cell)
        found = {output: self.rows(item) for output, item in loop.items.items()}
        return loop.results(found | {last: self._last(state) for state, last in loop.last.items() if last.uses})

    def _add_layer(self, cell: Cell) -> None:
        hidden = cell.states[0]
        mask, starts = self.masks[hidden], [self.loop.start[state] for state in cell.states]
        sources = list(dict.fromkeys(s for gate in cell.gates for s in gate.sources() if s is not hidden))
        if not sources or not all(start.has_rank and start.rank == 2 for start in starts):
            raise _Sequential
        parts = [self.rows(source, mask) for source in sources]
        is_backward = all(reversed_axis(part) == 0 for part in parts)
        parts = [_turned(part, is_backward) for part in parts]
        counts = None if mask is None else _turned(self._counts(mask), is_backward)
        # The step broadcasts these against each other; the op does not.
        batches = {value.shape[-2]: value for value in (*parts, *starts, *([] if counts is None else [counts]))}
        if len(batches) > 1:
            frame = ops.full([self.steps, 1, 1], False)
            for value in batches.values():
                frame = ops.BroadcastTo()(frame, [ops.dim(value, -2), 1])
            parts, starts = [_spread(p, frame, 0) for p in parts], [_spread(start, frame, 1) for start in starts]
            counts = None if counts is None else _spread(counts, frame, 0)
        x = ops.concat(parts, 2)
        packing = None if counts is None else Packing(ops.squeeze(counts, 2))
        x = packing.pack(x) if packing else x
        operands = _operands(cell, x, sources, [] if all(map(_is_zeros, starts)) else starts)
        op = cell.op.replace(direction="reverse") if is_backward else cell.op
        output, *lasts = op.run(operands._replace(lengths=packing.lengths if packing else None))
        layer = _Layer(mask, packing, ops.squeeze(output, 1), ops.squeeze(lasts[0], 0), is_backward)
        self.layers[self.updates[hidden]] = layer
        for state, last in zip(cell.states, lasts):
            self.lasts[state] = self._unless_idle(layer, ops.squeeze(last, 0), self.loop.start[state])

    def _counts(self, mask: Mask) -> Value:
        flags = self.rows(mask.flags)
        flags = flags if flags.rank == 3 else ops.expand_dims(flags, 2)
        return flags if mask.counts else ~flags

    def _unless_idle(self, layer: _Layer, last: Value, start: Value) -> Value:
        lengths = ops.expand_dims(layer.packing.lengths, 1) if layer.packing else self.steps
        is_sure = _is_zeros(start) or (lengths.is_constant and lengths.constant.all())
        return last if is_sure else ops.Where()(lengths > 0, last, start)

    def _last(self, state: Value) -> Value:
        if state in self.lasts:
            return self.lasts[state]
        start = self.loop.start[state]
        if not isinstance(start.type, TensorType) or not start.has_rank:
            raise _Sequential
        follows = self._followed(self.loop.next[state])
        for update, mask, begin in [(self.updates[state], self.masks[state], start), *follows]:
            if not (layer := self.layers.get(update)) or layer.mask != mask:
                continue
            is_blank = _is_zeros(begin) and _is_zeros(start) and start.shape[1:] == update.shape[1:]
            if is_blank or (begin is start and (mask or start.shape == layer.last.shape)):
                return self._unless_idle(layer, layer.last, start)
        rows = self.rows(self.loop.next[state])
        return ops.cond(self.steps > 0, lambda: rows[-1], lambda: start)[0]

    def _followed(self, value: Value) -> list[tuple[Value, Mask, Value]]:
        """If the value is the next one of a masked state: that state's update, mask and start."""
        states = [state for state, following in self.loop.next.items() if following is value]
        return [(self.updates[s], mask, self.loop.start[s]) for s in states if (mask := self.masks[s])]

    def rows(self, value: Value, within: Mask | None = None) -> Value:
        """The value in each step. With a mask, it need be right only in the steps that count."""
        if (value, within) not in self._built:
            if not isinstance(value.type, TensorType) or not value.has_rank:
                raise _Sequential
            self._built[value, within] = self._from_layer(value, within) or self._from_inputs(value, within)
        return self._built[value, within][0]

    def _from_layer(self, value: Value, within: Mask | None) -> list[Value]:
        layer = self.layers.get(value)
        if layer and layer.mask in (None, within):
            return [layer.rows()]
        for update, mask, start in self._followed(value):
            if (layer := self.layers.get(update)) and layer.mask == mask:
                return [layer.held(start)]
        for mask, update, otherwise in _choices(value):
            if any(layer.mask == mask for layer in self.layers.values()):
                is_blank = _is_zeros(self.loop.outside(otherwise)) and otherwise.shape in (value.shape, ())
                if is_blank and update in self.layers and self.layers[update].mask == mask:
                    return [self.rows(update, mask)]
                choices = self._aligned(update, 2, mask), self._aligned(otherwise, 2, within)
                return [ops.Where()(self._counts(mask), *choices)]
        return []

    def _aligned(self, value: Value, rank: int, within: Mask | None) -> Value:
        """An operand that broadcasts against the rows of a value of this rank."""
        if (outer := self.loop.outside(value)) is not None:
            return outer
        rows = self.rows(value, within)
        return ops.expand_dims(rows, *range(1, 2 + rank - rows.rank))

    def _from_inputs(self, value: Value, within: Mask | None) -> list[Value]:
        loop, node = self.loop, value.node
        if value is loop.step:
            return [ops.arange(self.steps)]
        if (outer := loop.outside(value)) is not None:
            return [ops.BroadcastTo()(outer, [self.steps, ops.shape_of(outer)])]
        if node is None or node.op.is_random:
            raise _Sequential
        op, fixed = node.op, [loop.outside(operand) for operand in node.inputs]
        if type(op) is ops.Gather and op.axis == 0 and fixed[0] is not None:
            if uncast(node.inputs[1]) is not loop.step:
                return [op(fixed[0], self.rows(node.inputs[1]))]
            return [fixed[0] if (fixed[0].shape[0],) == self.steps.content else fixed[0][: self.steps]]
        if isinstance(op, ops.Elementwise) and None in fixed and (is_float(value.dtype) or within is None):
            return [op(*[self._aligned(operand, value.rank, within) for operand in node.inputs])]
        if type(op) is ops.MatMul and fixed[1] is not None and fixed[1].rank == 2:
            return [self.rows(node.inputs[0], within) @ fixed[1]]
        if type(op) is ops.Concat:
            return [ops.concat([self.rows(part, within) for part in node.inputs], op.axis % value.rank + 1)]
        if type(op) is ops.ExpandDims:
            return [ops.expand_dims(self.rows(node.inputs[0], within), *[axis % value.rank + 1 for axis in op.axes])]
        raise _Sequential


def _spread(value: Value, frame: Value, first_axis: int) -> Value:
    return ops.BroadcastTo()(value, ops.shape_of(frame)[first_axis:])


def _operands(cell: Cell, x: Value, sources: Sequence[Value], starts: Sequence[Value]) -> Operands:
    hidden = cell.states[0]
    units = hidden.static_dim(1)

    def total(terms: Sequence[Value], *shape: int) -> Value:
        return ops.add_all(*terms) if terms else ops.full(shape, 0, hidden.dtype)

    def block(gate: Sum, source: Value) -> Value:
        return total([matrix for own, matrix in gate.products if own is source], source.static_dim(1), units)

    def weights(sources: Sequence[Value]) -> Value:
        columns = [ops.concat([block(gate, source) for source in sources], 0) for gate in cell.gates]
        return ops.expand_dims(ops.matrix_transpose(ops.concat(columns, 1)), 0)

    def row(vectors: Sequence[Value]) -> Value:
        return ops.expand_dims(ops.concat(vectors, 0), 0)

    biases = [*[gate.biases for gate in cell.gates], *[()] * (len(cell.gates) - 1), cell.late_biases]
    bias, states = row([total(terms, units) for terms in biases]), [ops.expand_dims(start, 0) for start in starts]
    peepholes = row(cell.peepholes) if cell.peepholes else None
    return Operands(x, weights(sources), weights([hidden]), bias, states, peepholes=peepholes)


@recover_recurrent.on(ops.While)
def replace_loop(node: Node) -> Results | None:
    loop = Loop(node)
    if not loop.is_counted or len(loop.body.nodes) > _MOST_NODES or node.op.holds_effect:
        return None
    if not all(isinstance(state.type, TensorType) and is_float(state.dtype) for state in loop.states):
        return None
    simplify(loop.body)
    try:
        return _Unrolling(Loop(node)).results()
    except _Sequential:
        return None
