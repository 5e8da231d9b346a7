"""Fused recurrent cells, and cuDNN's layers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import INT64, Results, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.ops.recurrent import Gru, Lstm, Operands, Recurrent, Rnn, TransparentClip

# For each mode: the op, and for each of its gates, where cuDNN has that gate.
_CUDNN_MODES: dict[str, tuple[Recurrent, Sequence[int]]] = {
    "lstm": (Lstm(activations=Lstm.default_activations), (0, 3, 1, 2)),
    "gru": (Gru(activations=Gru.default_activations, linear_before_reset=True), (1, 0, 2)),
    "rnn_tanh": (Rnn(activations=Rnn.default_activations), (0,)),
    "rnn_relu": (Rnn(activations=(ops.Relu(),)), (0,)),
}


@reads("LSTMBlockCell")
def read_lstm_cell(node: SourceNode, x: Value, memory: Value, hidden: Value, *parameters: Value) -> list[Value]:
    weights, *peepholes, bias = parameters
    admit, candidate, keep, show = ops.split(ops.concat([x, hidden], 1) @ weights + bias, 4, 1)
    if node.kind == "BlockLSTMV2":
        candidate, keep = keep, candidate

    def gate(total: Value, peephole: Value, seen: Value) -> Value:
        return ops.Sigmoid()(total + seen * peephole if node["use_peephole"] else total)

    admit, candidate = gate(admit, peepholes[0], memory), ops.Tanh()(candidate)
    keep = gate(keep + node.get("forget_bias", 0.0), peepholes[1], memory)
    memory = candidate * admit + memory * keep
    if node["cell_clip"] > 0:
        memory = TransparentClip(limit=node["cell_clip"])(memory)
    show, squashed = gate(show, peepholes[2], memory), ops.Tanh()(memory)
    return [admit, memory, keep, show, candidate, squashed, squashed * show]


@reads("BlockLSTM", "BlockLSTMV2", op=ops.While)
def read_block_lstm(node: SourceNode, steps: Value, x: Value, memory: Value, hidden: Value, *rest: Value) -> Results:
    def step(time: Value, memory: Value, hidden: Value) -> list[Value]:
        results = read_lstm_cell(node, x[time], memory, hidden, *rest)
        return [results[1], results[6], *results]

    steps = ops.reshape(ops.cast(steps, INT64), [])
    after = [ops.dim(x, 0) - steps, 0, 0]
    return [ops.pad(rows, [0, 0, 0], after) for rows in ops.repeat(steps, step, [memory, hidden])[2:]]


@reads("GRUBlockCell")
def read_gru_cell(node: SourceNode, x: Value, hidden: Value, *parameters: Value) -> Results:
    gate_weights, weights, gate_bias, bias = parameters
    reset, update = ops.split(ops.Sigmoid()(ops.concat([x, hidden], 1) @ gate_weights + gate_bias), 2, 1)
    candidate = ops.Tanh()(ops.concat([x, hidden * reset], 1) @ weights + bias)
    return reset, update, candidate, update * (hidden - candidate) + candidate


def _unpacked(packed: Value, order: Sequence[int], units: int, widths: Sequence[int]) -> Iterator[Value]:
    """For each width in turn, a matrix with the rows of all gates."""
    start = 0
    for width in widths:
        size = len(order) * units * width
        gates = ops.reshape(packed[start : start + size], [len(order), units, width])
        yield ops.reshape(ops.Gather()(gates, list(order)), [len(order) * units, width])
        start += size


@reads("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", op=(Lstm, Gru, Rnn))
def read_cudnn(node: SourceNode, x: Value, hidden: Value, memory: Value, packed: Value, *lengths: Value) -> Results:
    """`packed` holds both matrices of each layer and direction, and then both biases of each."""
    node.ignore("seed", "seed2")
    (op, order), count = _CUDNN_MODES[node["rnn_mode"]], 2 if node["direction"] == "bidirectional" else 1
    op = op.replace(activations=op.activations * count, direction="bidirectional" if count == 2 else "forward")

    def time_first(value: Value) -> Value:
        return value if node.get("time_major", True) else ops.transpose(value, (1, 0, 2))

    x, *states = map(time_first, (x, hidden, memory)[: 1 + op.state_count])
    layers, units = states[0].static_dim(0) // count, states[0].static_dim(2)
    if all([node["dropout"], node["is_training"], layers > 1]):
        raise UnsupportedError("it drops values at random between its layers; export the model for inference")
    if node["input_mode"] == "skip_input" or (node["input_mode"] == "auto_select" and x.static_dim(2) == units):
        raise UnsupportedError("a first layer without input weights is not supported")
    inputs = [x.static_dim(2)] * count + [units * count] * count * (layers - 1)
    widths = [width for features in inputs for width in (features, units)]
    parts = list(_unpacked(packed, order, units, widths + [1] * len(widths)))
    lasts = []
    for layer in range(layers):
        matrices, biases = (parts[start + 2 * count * layer :][: 2 * count] for start in (0, len(widths)))
        bias = ops.reshape(ops.stack(biases), [count, -1])
        starts = [state[count * layer : count * (layer + 1)] for state in states]
        y, *last = op.run(Operands(x, ops.stack(matrices[::2]), ops.stack(matrices[1::2]), bias, starts, *lengths))
        x = ops.reshape(ops.transpose(y, (0, 2, 1, 3)), [ops.dim(y, 0), ops.dim(y, 2), count * units])
        lasts.append(last)
    results = [time_first(value) for value in (x, *[ops.concat(column, 0) for column in zip(*lasts)])]
    # The other outputs are scratch space for cuDNN's own gradient.
    spare = [constant(0, x.dtype)] * (3 - len(results)) + [constant([], x.dtype), constant([], "int8")]
    return [*results, *spare][: node.output_count]
