"""Reading one step of a loop as the equations of a recurrent cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphport import ops
from graphport.ir import Op, Value
from graphport.ops import activations
from graphport.ops.recurrent import Affine, Gru, Lstm, Recurrent, Rnn
from graphport.passes.loops import Loop
from graphport.passes.rewrite import made_by, scalar_of

_ACTIVATIONS = (
    ops.Sigmoid, ops.Tanh, ops.Relu, activations.Elu, activations.HardSigmoid, activations.LeakyRelu,
    activations.Softplus, activations.Softsign,
)  # fmt: skip
_DEEPEST_SUM = 8


class Part(NamedTuple):
    """As many columns of a matrix as the cell has units, from `start` on."""

    value: Value
    start: int = 0


class Sum(NamedTuple):
    """What goes into a gate. Weights and biases are values outside the loop."""

    products: list[tuple[Value, Value]]  # a value of the body, and the matrix that it is multiplied by
    biases: list[Value]
    others: list[Part]

    def sources(self) -> list[Value]:
        return [source for source, _ in self.products]


class Gate(NamedTuple):
    activation: Op
    total: Sum


class Cell(NamedTuple):
    op: Recurrent
    states: list[Value]  # of the loop, in the op's order
    gates: list[Sum]  # in the op's order; each reads the first state and values that come from elsewhere
    late_biases: Sequence[Value] = ()  # of the last gate: those that belong to the feedback
    peepholes: Sequence[Value] = ()


def _pairs(value: Value, op: type[Op]) -> Iterator[tuple[Value, Value]]:
    """The operands of a commutative op, both ways round."""
    if node := made_by(value, op):
        yield node.inputs[0], node.inputs[1]
        yield node.inputs[1], node.inputs[0]


def _partner(value: Value, op: type[Op], known: Value) -> Value | None:
    return next((other for first, other in _pairs(value, op) if first is known), None)


def _width(value: Value) -> int | None:
    return value.shape[1] if value.has_rank and value.rank == 2 and isinstance(value.shape[1], int) else None


def _uncut(part: Part) -> Part:
    """The same columns, before any split or slice."""
    value, start = part
    if (node := made_by(value, (ops.Split, ops.Slice))) is None or _width(value) is None or not _width(node.inputs[0]):
        return part
    source, *settings = node.inputs
    if not all(setting.is_constant for setting in settings):
        return part
    if isinstance(node.op, ops.Split):
        is_columns, offset = node.op.axis in (1, -1), sum(settings[0].content[: value.index])
    else:
        is_columns = settings[2].content in ((1,), (-1,)) and settings[3].content == (1,)
        offset = slice(settings[0].content[0], None).indices(source.shape[1])[0]
    return _uncut(Part(source, start + offset)) if is_columns else part


class CellReader:
    """Matches the cell whose first state is `hidden`. `updates` has each state's next value, without its mask."""

    def __init__(self, loop: Loop, hidden: Value, updates: dict[Value, Value]) -> None:
        self.loop, self.hidden, self.updates = loop, hidden, updates
        self.units: Any = _width(hidden)

    def read(self) -> Cell | None:
        if not self.units or _width(self.updates[self.hidden]) != self.units:
            return None
        cells = [*self._lstms(), *self._grus()]
        gate = self._gate(self.updates[self.hidden])
        if not gate.total.others:
            cells.append(Cell(Rnn(activations=(gate.activation,)), [self.hidden], [gate.total]))
        # A state that merely copies a cell's output has the same update, but nothing feeds it back.
        return next((cell for cell in cells if any(self.hidden in total.sources() for total in cell.gates)), None)

    def _row(self, part: Part) -> Value | None:
        """The columns of a value that is the same in all steps and for all sequences, as a vector."""
        outer = self.loop.outside(part.value)
        if outer is None or outer.size is None or outer.rank > 2 or outer.size != (outer.shape or (1,))[-1]:
            return None
        row = ops.reshape(outer, [outer.size])
        return ops.BroadcastTo()(row, [self.units]) if outer.size == 1 else row[part.start : part.start + self.units]

    def _sum(self, part: Part, depth: int = _DEEPEST_SUM) -> Sum:
        value, start = part = _uncut(part)
        if (row := self._row(part)) is not None:
            return Sum([], [row], [])
        if (_width(value) or 0) >= start + self.units:
            if depth and (node := made_by(value, ops.Add)):
                first, second = (self._sum(Part(operand, start), depth - 1) for operand in node.inputs)
                return Sum(*[ours + theirs for ours, theirs in zip(first, second)])  # type: ignore[operator]
            node = made_by(value, ops.MatMul)
            if node and (matrix := self.loop.outside(node.inputs[1])) is not None and _width(node.inputs[0]):
                return Sum(self._products(node.inputs[0], matrix[:, start : start + self.units]), [], [])
        return Sum([], [], [part])

    def _products(self, source: Value, matrix: Value) -> list[tuple[Value, Value]]:
        joined = made_by(source, ops.Concat)
        if not joined or joined.op.axis not in (1, -1) or not all(map(_width, joined.inputs)):
            return [(source, matrix)]
        blocks = ops.Split(axis=0).apply(matrix, [_width(piece) for piece in joined.inputs])
        return [product for pair in zip(joined.inputs, blocks) for product in self._products(*pair)]

    def _activation(self, value: Value) -> tuple[Op, Part]:
        whole, start = _uncut(Part(value))
        if (node := made_by(whole, _ACTIVATIONS)) and _width(value) == self.units:
            return node.op, Part(node.inputs[0], start)
        return Affine(), Part(value)

    def _gate(self, value: Value) -> Gate:
        activation, part = self._activation(value)
        return Gate(activation, self._sum(part))

    def _peephole(self, gate: Gate, memory: Value) -> Value | None:
        """The vector with which the gate looks at the memory, if that is all that it does besides its sum."""
        match gate.total.others:
            case []:
                return ops.full([self.units], 0, memory.dtype)
            case [Part(value, 0)] if (vector := _partner(value, ops.Mul, memory)) is not None:
                return self._row(Part(vector))
        return None

    def _lstms(self) -> Iterator[Cell]:
        for shown, squashed in _pairs(self.updates[self.hidden], ops.Mul):
            of_memory, (updated, start) = self._activation(squashed)
            for memory, update in self.updates.items():
                if update is updated and not start and memory is not self.hidden and _width(memory) == self.units:
                    yield from self._lstms_with(memory, self._gate(shown), of_memory)

    def _lstms_with(self, memory: Value, output: Gate, of_memory: Op) -> Iterator[Cell]:
        updated = self.updates[memory]
        for retained, added in _pairs(updated, ops.Add):
            if (kept := _partner(retained, ops.Mul, memory)) is None:
                continue
            for admitted, proposed in _pairs(added, ops.Mul):
                gates, candidate = [self._gate(admitted), output, self._gate(kept)], self._gate(proposed)
                peepholes: list[Any] = list(map(self._peephole, gates, (memory, updated, memory)))
                if (
                    len({gate.activation for gate in gates}) == 1
                    and None not in peepholes
                    and not candidate.total.others
                ):
                    op = Lstm(activations=(output.activation, candidate.activation, of_memory))
                    totals = [gate.total for gate in (*gates, candidate)]
                    looks = any(total.others for total in totals)
                    yield Cell(op, [self.hidden, memory], totals, peepholes=peepholes if looks else ())

    def _blends(self) -> Iterator[tuple[Value, Value]]:
        """(z, n), if the next state is `z * hidden + (1 - z) * n` or `n + z * (hidden - n)`."""
        for first, second in _pairs(self.updates[self.hidden], ops.Add):
            for update, factor in _pairs(first, ops.Mul):
                if (difference := made_by(factor, ops.Sub)) and difference.inputs == [self.hidden, second]:
                    yield update, second
                for rest, candidate in _pairs(second, ops.Mul) if factor is self.hidden else ():
                    difference = made_by(rest, ops.Sub)
                    if difference and difference.inputs[1] is update and _is_one(difference.inputs[0]):
                        yield update, candidate

    def _resets(self, total: Sum) -> Iterator[tuple[Value, Sum, Sum | None]]:
        """The reset gate, the candidate's sum as if that gate were open, and the part that it scales afterward."""
        if self.hidden in total.sources():
            return
        if not total.others:
            for scaled in set(total.sources()):
                if (reset := _partner(scaled, ops.Mul, self.hidden)) is not None:
                    products = [(self.hidden if source is scaled else source, m) for source, m in total.products]
                    yield reset, total._replace(products=products), None
        elif len(total.others) == 1 and total.others[0].start == 0:
            for reset, scaled in _pairs(total.others[0].value, ops.Mul):
                late = self._sum(Part(scaled))
                if not late.others and set(late.sources()) == {self.hidden} and _width(scaled) == self.units:
                    yield reset, Sum(total.products + late.products, total.biases, []), late

    def _grus(self) -> Iterator[Cell]:
        for update, candidate in (map(self._gate, blend) for blend in self._blends()):
            for resetting, total, late in self._resets(candidate.total):
                reset = self._gate(resetting)
                if reset.activation == update.activation and not reset.total.others and not update.total.others:
                    op = Gru(activations=(update.activation, candidate.activation), linear_before_reset=bool(late))
                    yield Cell(op, [self.hidden], [update.total, reset.total, total], late.biases if late else ())


def _is_one(value: Value) -> bool:
    return value.size == 1 and scalar_of(value) == 1
