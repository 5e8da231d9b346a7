"""The gradient of Lstm, with as little as possible left for a loop to do.

The op's output gives the gates of all steps in one product. The memory follows from those by a linear scan, and going
backward, a step is then linear in what the step after it hands down.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from graphport import ops
from graphport.autodiff import reverse
from graphport.ir import INT64, Op, Value, current_graph
from graphport.ops.recurrent import Lstm, Operands


def through_lstm(
    node: Any, grads: Mapping[Value, Value], varying: Collection[Value]
) -> list[tuple[Value, Value]] | None:
    """None for the rare forms, whose gradient is that of their expansion."""
    op: Lstm = node.op
    given = op.operands(node.inputs)
    if given.peepholes is not None or op.clip is not None or op.input_forget:
        return None
    if not all(value.has_rank for value in node.inputs):
        return None
    incoming = [grads.get(output) for output in node.outputs]
    directions = [_one_way(op, given, node.outputs[0], incoming, index) for index in range(len(op.reversals))]
    of_x, *others = zip(*directions)
    inputs = [given.x, given.weights, given.feedback, given.bias, *given.states]
    pairs = zip(inputs, [ops.add_all(*of_x), *map(ops.stack, others)])
    return [(value, grad) for value, grad in pairs if value in varying]


def _with_slope(activation: Op, x: Value) -> tuple[Value, Value]:
    graph = current_graph()
    start, x = len(graph.nodes), reverse.set_apart(x)
    y = activation(x)
    (slope,) = reverse.backpropagate(graph.nodes[start:], {y: ops.ones_like(y)}, [x])
    assert slope is not None
    return y, slope


def _delayed(rows: Value, first: Value) -> Value:
    return ops.reshape_like(ops.concat([ops.expand_dims(first, 0), rows], 0)[:-1], rows)


def _linear_scan(factors: Value, terms: Value) -> Value:
    """Row t is `factors[t] * row[t - 1] + terms[t]`, from zero. Two steps make one step of a scan half as long."""
    steps, zeros = terms.shape[0], ops.full(ops.dims(terms)[1:], 0, terms.dtype)
    if not isinstance(steps, int):
        return ops.repeat(ops.dim(terms, 0), lambda t, row: [factors[t] * row + terms[t]] * 2, [zeros])[1]
    if steps <= 1:
        return terms
    if steps % 2:
        return _linear_scan(*[ops.pad(rows, [0, 0, 0], [1, 0, 0]) for rows in (factors, terms)])[:steps]
    even_factors, odd_factors, even_terms, odd_terms = (rows[i::2] for rows in (factors, terms) for i in (0, 1))
    odd = _linear_scan(odd_factors * even_factors, odd_factors * even_terms + odd_terms)
    even = even_factors * _delayed(odd, zeros) + even_terms
    return ops.reshape_like(ops.concat([even, odd], 1), terms)


def _one_way(op: Lstm, given: Operands, output: Value, incoming: list[Value | None], index: int) -> list[Value]:
    """One direction's part in the gradients of the input, the weights, the bias and the first states."""
    steps, batch = ops.dim(given.x, 0), ops.dim(given.x, 1)
    times = ops.expand_dims(ops.arange(steps), 1)
    lengths = steps if given.lengths is None else ops.cast(given.lengths, INT64)

    def turned(rows: Value) -> Value:
        """From the order of time to that of the steps, or back."""
        if not op.reversals[index] or given.lengths is None:
            return ops.reverse(rows, 0) if op.reversals[index] else rows
        sources = ops.Where()(times < lengths, lengths - 1 - times, times)
        return ops.Gather()(_flat(rows), sources * batch + ops.arange(batch))

    def where(holds: Value, rows: Value) -> Value:
        return ops.Where()(ops.expand_dims(holds, 2), rows, 0)

    of_gates, of_candidate, of_memory = op.activations_of(index)
    weights, feedback = given.weights[index], given.feedback[index]
    first_hidden, first_memory = (state[index] for state in op.starts(given))
    x = turned(given.x) if given.lengths is None else where(times < lengths, turned(given.x))
    hidden = _delayed(turned(_direction(output, index)), first_hidden)
    projected = x @ ops.matrix_transpose(weights) + ops.add_all(*ops.split(given.bias[index], 2, 0))
    sums = ops.split(hidden @ ops.matrix_transpose(feedback) + projected, 4, 2)
    gates, slopes = zip(*map(_with_slope, [of_gates] * 3 + [of_candidate], sums))
    admit, show, keep, candidate = gates
    terms = admit * candidate
    if given.states:
        terms += where(ops.Equal()(times, 0), keep * first_memory)
    memory = _linear_scan(keep, terms)
    squashed, squashed_slope = _with_slope(of_memory, memory)
    partners = (candidate, squashed, _delayed(memory, first_memory), admit)
    # The gradient of the four sums is that of (memory, hidden, memory, memory) times this.
    spread = ops.concat([slope * partner for slope, partner in zip(slopes, partners)], 2)

    # What arrives at a last state joins what arrives at the last step.
    of_output, *of_lasts = incoming
    to_hidden = [] if of_output is None else [turned(_direction(of_output, index))]
    if given.lengths is not None:
        to_hidden = [where(times < lengths, rows) for rows in to_hidden]
    from_last, to_memory = ([] if g is None else [where(ops.Equal()(times, lengths - 1), g[index])] for g in of_lasts)
    to_hidden += from_last
    reads = [ops.add_all(*to_hidden) if to_hidden else ops.zeros_like(memory), show * squashed_slope, keep, spread]

    def backward(time: Value, of_hidden: Value, of_kept: Value) -> list[Value]:
        time = steps - 1 - time
        arriving, through, kept, factors = (rows[time] for rows in reads)
        of_hidden += arriving
        of_memory = ops.add_all(of_kept, of_hidden * through, *[rows[time] for rows in to_memory])
        of_sums = ops.concat([of_memory, of_hidden, of_memory, of_memory], 1) * factors
        return [of_sums @ feedback, of_memory * kept, of_sums]

    *of_starts, of_sums = ops.repeat(steps, backward, [ops.zeros_like(first_hidden)] * 2)
    of_sums = ops.reverse(of_sums, 0)
    across, of_bias = ops.matrix_transpose(_flat(of_sums)), ops.Sum(axes=(0, 1))(of_sums)
    return [
        turned(of_sums @ weights),
        across @ _flat(x),
        across @ _flat(hidden),
        ops.concat([of_bias] * 2, 0),
        *of_starts,
    ]


def _direction(output: Value, index: int) -> Value:
    return ops.squeeze(output, 1) if output.shape[1] == 1 else output[:, index]


def _flat(rows: Value) -> Value:
    return ops.reshape(rows, [ops.dim(rows, 0) * ops.dim(rows, 1), ops.dim(rows, 2)])
