"""Recurrent layers over a whole sequence. The fast gradient of Lstm is in `graphport.autodiff`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, Gradients, Node, Op, Results, TensorType, Value, merge_dims
from graphport.ops.families import Elementwise, common_dtype


class Affine(Elementwise):
    """alpha * x + beta."""

    alpha: float = 1.0
    beta: float = 0.0

    def expand(self, x: Value) -> Value:
        x = x if self.alpha == 1 else x * self.alpha
        return x + self.beta if self.beta else x


class ScaledTanh(Elementwise):
    """alpha * tanh(beta * x)."""

    alpha: float = 1.0
    beta: float = 1.0

    def expand(self, x: Value) -> Value:
        return ops.Tanh()(x * self.beta) * self.alpha


class TransparentClip(Elementwise):
    """Limits `x` to [-limit, limit], but lets the gradient through as if it did not."""

    limit: float

    def expand(self, x: Value) -> Value:
        return ops.Clip()(x, -self.limit, self.limit)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad]


class Operands(NamedTuple):
    """With D directions, G gates and H units."""

    x: Value  # [steps, batch, features]
    weights: Value  # [D, G * H, features]
    feedback: Value  # [D, G * H, H]
    bias: Value  # [D, 2 * G * H]: that of the weights, then that of the feedback
    states: Sequence[Value]  # each [D, batch, H]; or none, for zeros
    lengths: Value | None = None  # [batch]
    peepholes: Value | None = None  # [D, 3 * H]

    def flat(self) -> list[Value]:
        optional = [value for value in (self.lengths, self.peepholes) if value is not None]
        return [self.x, self.weights, self.feedback, self.bias, *self.states, *optional]


class Cell(NamedTuple):
    """What one direction's steps share."""

    activations: Sequence[Op]
    feedback: Value  # [H, G * H]
    feedback_bias: Value
    peepholes: Value | None


class Recurrent(Op, abstract=True):
    """Inputs: see `Operands`. Outputs: the first state of every step, [steps, D, batch, H], then each last state.

    Steps beyond a sequence's length give zeros, and so do the last states of a sequence of no steps.
    """

    activations: tuple[Op, ...]  # those of the first direction, then those of the second
    direction: str = "forward"  # or "reverse", or "bidirectional"
    clip: float | None = None  # limits what goes into each gate's activation
    has_states: bool = False
    has_lengths: bool = False
    gates: ClassVar[int]
    state_count: ClassVar[int] = 1
    default_activations: ClassVar[tuple[Op, ...]]

    @property
    def reversals(self) -> tuple[bool, ...]:
        return (False, True) if self.direction == "bidirectional" else (self.direction == "reverse",)

    def activations_of(self, direction: int) -> tuple[Op, ...]:
        count = len(self.default_activations)
        return self.activations[direction * count : (direction + 1) * count]

    def operands(self, inputs: Sequence[Value]) -> Operands:
        x, weights, feedback, bias, *rest = inputs
        count = self.state_count * self.has_states
        states, optional = rest[:count], rest[count:]
        lengths = optional.pop(0) if self.has_lengths else None
        return Operands(x, weights, feedback, bias, states, lengths, *optional)

    def run(self, operands: Operands) -> list[Value]:
        return self.taking(operands).apply(*operands.flat())

    def taking(self, operands: Operands) -> Self:
        return self.replace(has_states=bool(operands.states), has_lengths=operands.lengths is not None)

    def starts(self, given: Operands) -> Sequence[Value]:
        shape = [len(self.reversals), ops.dim(given.x, 1), ops.dim(given.feedback, 2)]
        return given.states or [ops.full(shape, 0, given.x.dtype)] * self.state_count

    def infer(self, *inputs: Value) -> list[TensorType]:
        given, count = self.operands(inputs), len(self.reversals)
        dtype = common_dtype(given.x, given.weights, given.feedback, given.bias, *given.states)
        shapes = [value.shape if value.has_rank else (None,) * 3 for value in (given.x, given.weights, given.feedback)]
        if any(len(shape) != 3 for shape in shapes) or len(self.activations) != count * len(self.default_activations):
            raise GraphportError("it needs an input and weights of rank 3, and activations for each direction")
        (steps, batch, features), weights, feedback = shapes
        for pair in ((features, weights[2]), (count, weights[0]), (count, feedback[0]), (weights[1], feedback[1])):
            merge_dims(*pair)
        state = (count, batch, feedback[2])
        return [TensorType(dtype, (steps, *state)), *[TensorType(dtype, state)] * self.state_count]

    def expand(self, *inputs: Value) -> Results:
        given = self.operands(inputs)
        directions = [self._one_way(given, index, flag) for index, flag in enumerate(self.reversals)]
        *lasts, outputs = zip(*directions)
        return [ops.stack(outputs, 1), *map(ops.stack, lasts)]

    def _one_way(self, given: Operands, index: int, is_reversed: bool) -> list[Value]:
        """The last states, and the output."""
        bias, feedback_bias = ops.split(given.bias[index], 2, 0)
        peepholes = None if given.peepholes is None else given.peepholes[index]
        cell = Cell(self.activations_of(index), ops.matrix_transpose(given.feedback[index]), feedback_bias, peepholes)
        projected = given.x @ ops.matrix_transpose(given.weights[index]) + self.outer_bias(bias, feedback_bias)
        steps = ops.dim(given.x, 0)
        lengths = steps if given.lengths is None else ops.expand_dims(ops.cast(given.lengths, INT64), -1)

        def advance(done: Value, *states: Value) -> list[Value]:
            time = steps - 1 - done if is_reversed else done
            following = self.step(cell, projected[time], *states)
            if given.lengths is None:
                return [*following, following[0]]
            is_valid = time < lengths
            kept = [ops.Where()(is_valid, new, old) for new, old in zip(following, states)]
            return [*kept, ops.Where()(is_valid, following[0], 0)]

        *lasts, output = ops.repeat(steps, advance, [state[index] for state in self.starts(given)])
        if not lengths.is_constant or not lengths.constant.all():
            lasts = [ops.Where()(lengths > 0, last, 0) for last in lasts]
        return [*lasts, ops.reverse(output, 0) if is_reversed else output]

    def outer_bias(self, bias: Value, feedback_bias: Value) -> Value:
        """What is added to the projected input, outside the loop."""
        return bias + feedback_bias

    def step(self, cell: Cell, projected: Value, *states: Any, **_: Any) -> list[Value]:
        raise NotImplementedError

    def gate(self, activation: Op, x: Value) -> Value:
        return activation(x if self.clip is None else ops.Clip()(x, -self.clip, self.clip))


class Rnn(Recurrent):
    gates = 1
    default_activations = (ops.Tanh(),)

    def step(self, cell: Cell, projected: Value, hidden: Value) -> list[Value]:
        return [self.gate(cell.activations[0], hidden @ cell.feedback + projected)]


class Gru(Recurrent):
    """The gates are: update, reset, candidate. The activations: that of the first two, and that of the last."""

    linear_before_reset: bool = False
    gates = 3
    default_activations = (ops.Sigmoid(), ops.Tanh())

    def outer_bias(self, bias: Value, feedback_bias: Value) -> Value:
        return bias if self.linear_before_reset else bias + feedback_bias

    def step(self, cell: Cell, projected: Value, hidden: Value) -> list[Value]:
        units = ops.dim(cell.feedback, 0)

        def parts(x: Value) -> list[Value]:
            return ops.Split(axis=1).apply(x, [2 * units, units])

        gate_input, candidate = parts(projected)
        if self.linear_before_reset:
            gate_feedback, late = parts(hidden @ cell.feedback + cell.feedback_bias)
        else:
            gate_weights, late = parts(cell.feedback)
            gate_feedback = hidden @ gate_weights
        update, reset = ops.split(self.gate(cell.activations[0], gate_feedback + gate_input), 2, 1)
        candidate += reset * late if self.linear_before_reset else (reset * hidden) @ late
        candidate = self.gate(cell.activations[1], candidate)
        return [candidate + update * (hidden - candidate)]


class Lstm(Recurrent):
    """The gates are: input, output, forget, candidate; peepholes serve the first three. The states: hidden, memory.

    The activations: that of the first three gates, that of the candidate, and that of the memory on its way out.
    """

    input_forget: bool = False  # the forget gate is one minus the input gate
    gates = 4
    state_count = 2
    default_activations = (ops.Sigmoid(), ops.Tanh(), ops.Tanh())

    def step(self, cell: Cell, projected: Value, hidden: Value, memory: Value) -> list[Value]:
        of_gates, of_candidate, of_memory = cell.activations
        *sums, candidate = ops.split(hidden @ cell.feedback + projected, 4, 1)
        peepholes = None if cell.peepholes is None else ops.split(cell.peepholes, 3, 0)

        def gate(index: int, seen: Value) -> Value:
            return self.gate(of_gates, sums[index] + peepholes[index] * seen if peepholes else sums[index])

        admitted = gate(0, memory)
        kept = 1 - admitted if self.input_forget else gate(2, memory)
        memory = kept * memory + admitted * self.gate(of_candidate, candidate)
        return [gate(1, memory) * of_memory(memory), memory]
