"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT64, INT32, INT64, Op, Results, Value, current_graph
from graphport.mappings import SourceNode, emit_all, target
from graphport.mappings.onnx import reads, writes
from graphport.ops import activations
from graphport.ops.recurrent import Affine, Gru, Lstm, Operands, Recurrent, Rnn, ScaledTanh

_LAYERS: dict[str, type[Recurrent]] = {"LSTM": Lstm, "GRU": Gru, "RNN": Rnn}
_FLAGS = ("input_forget", "linear_before_reset")
_ACTIVATIONS: dict[str, Op] = {  # each with its default settings
    "Affine": Affine(),
    "Elu": activations.Elu(),
    "HardSigmoid": activations.HardSigmoid(),
    "LeakyRelu": activations.LeakyRelu(alpha=0.01),
    "Relu": ops.Relu(),
    "ScaledTanh": ScaledTanh(),
    "Sigmoid": ops.Sigmoid(),
    "Softplus": activations.Softplus(),
    "Softsign": activations.Softsign(),
    "Tanh": ops.Tanh(),
    "ThresholdedRelu": activations.ThresholdedRelu(),
}


def _read_activations(node: SourceNode, defaults: Sequence[Op]) -> tuple[Op, ...]:
    """The alphas and betas go, in order, to the activations that take one."""
    known = {name.lower(): op for name, op in _ACTIVATIONS.items()}
    numbers = {key: list(node.get(f"activation_{key}") or ()) for key in ("alpha", "beta")}
    found = []
    for name in (node.get("activations") or ())[: len(defaults)]:
        if name.lower() not in known:
            raise GraphportError(f"{name!r} is not one of the activations {', '.join(_ACTIVATIONS)}")
        op = known[name.lower()]
        found.append(op.replace(**{key: numbers[key].pop(0) for key in op.properties if numbers[key]}))
    return tuple(found or defaults)


def read_layer(node: SourceNode, x: Value, weights: Value, feedback: Value, *optional: Any) -> Results:
    node.ignore("hidden_size", "output_sequence")
    layer, direction, is_batch_first = _LAYERS[node.kind], node["direction"], node.get("layout")
    bias, lengths, *states, peepholes = optional + (None,) * (5 - len(optional))
    count = 2 if direction == "bidirectional" else 1
    if is_batch_first:
        x = ops.transpose(x, (1, 0, 2))
        states = [None if state is None else ops.transpose(state, (1, 0, 2)) for state in states]
    units = ops.dim(feedback, 2)
    bias = ops.full([count, 2 * layer.gates * units], 0, x.dtype) if bias is None else bias
    zeros = ops.full([count, ops.dim(x, 1), units], 0, x.dtype)
    has_states = any(state is not None for state in states)
    states = [zeros if state is None else state for state in states[: layer.state_count * has_states]]
    op = layer(
        activations=_read_activations(node, layer.default_activations * count),
        direction=direction,
        clip=node.get("clip"),
        **{flag: bool(node.get(flag)) for flag in _FLAGS if flag in layer.properties},
    )
    y, *lasts = op.run(Operands(x, weights, feedback, bias, states, lengths, peepholes))
    if is_batch_first:
        y, lasts = ops.transpose(y, (2, 0, 1, 3)), [ops.transpose(last, (1, 0, 2)) for last in lasts]
    return [y, *lasts][: node.output_count]


def _emit_layer(op: Recurrent, given: Operands) -> list[Value]:
    kind = next(kind for kind, layer in _LAYERS.items() if type(op) is layer)
    attributes: dict[str, Any] = {flag: 1 for flag in _FLAGS if getattr(op, flag, False)}
    if op.activations != op.default_activations * len(op.reversals):
        names = {type(activation): name for name, activation in _ACTIVATIONS.items()}
        attributes["activations"] = [names[type(activation)] for activation in op.activations]
        for key in ("alpha", "beta"):
            numbers = [float(getattr(each, key)) for each in op.activations if key in each.properties]
            attributes[f"activation_{key}"] = numbers or None
    lengths = None if given.lengths is None else ops.cast(given.lengths, INT32)
    inputs = [
        given.x,
        given.weights,
        given.feedback,
        given.bias,
        lengths,
        *(given.states or (None, None)),
        given.peepholes,
    ]
    out = op.taking(given).infer(*given.flat())
    units = given.feedback.static_dim(2)
    return emit_all(kind, *inputs, out=out, hidden_size=units, direction=op.direction, clip=op.clip, **attributes)


def _size_at_source(x: Value, axis: int) -> Value:
    """As a vector, and read from an input if one has it: the runtime then merges what each layer derives from it."""
    if x.has_rank and not isinstance(size := x.shape[axis], int):
        for source in current_graph().inputs:
            if size in (shape := getattr(source.type, "shape", None) or ()):
                x, axis = source, shape.index(size)
                break
    return ops.shape_of(x)[axis : axis + 1]


def write_layer(op: Recurrent, *inputs: Value) -> Results | None:
    given = op.operands(inputs)
    x = given.x
    has_own_numbers = type(op) is Rnn and len({type(activation) for activation in op.activations}) > 1
    if x.dtype == FLOAT64 or has_own_numbers:  # ONNX Runtime lists a kernel for the first, and misreads the second
        return None
    if target().source == "onnx" or (x.has_rank and all(isinstance(size, int) and size for size in x.shape[:2])):
        return _emit_layer(op, given)
    # ONNX Runtime ends the process on an empty batch. One sequence of no steps holds as little, and needs no copy.
    steps, batch, features = (_size_at_source(x, axis) for axis in range(3))
    missing = ops.cast(ops.Equal()(batch, 0), INT64)
    taken, sequences = steps * (1 - missing), batch + missing
    safe = given._replace(
        x=ops.reshape(x, [taken, sequences, features]),
        lengths=ops.full(sequences, taken) if given.lengths is None else ops.pad(given.lengths, [0], [missing]),
        states=[ops.pad(state, [0, 0, 0], [0, missing, 0]) for state in given.states],
    )
    y, *lasts = _emit_layer(op, safe)
    y = ops.reshape(y, [steps, len(op.reversals), batch, ops.dim(y, 3)])
    return [y, *[last[:, :batch] for last in lasts]]


for _kind, _layer in _LAYERS.items():
    reads(_kind, op=_layer)(read_layer)
    writes(_layer, _kind)(write_layer)
