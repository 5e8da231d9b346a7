"""Making TensorFlow nodes that its stock CPU kernels can run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import Refusal, UnsupportedError
from graphport.formats.tensorflow_encoding import dtype_number, type_number
from graphport.formats.tensorflow_kernels import allowed_dtypes, lossless_dtypes, workable_dtypes
from graphport.formats.tensorflow_schema import op_defs
from graphport.formats.tensorflow_tensors import DTYPE_NUMBERS, DTYPES
from graphport.ir import INT32, INT64, Graph, Op, TensorType, Type, Value, current_graph, dtype_name, is_integer
from graphport.mappings.lowering import Target
from graphport.mappings.tensorflow import table
from graphport.mappings.tensorflow.emitted import MOST_BROADCAST_AXES
from graphport.ops.opaque import Opaque
from graphport.passes.cleanup import clean_up
from graphport.passes.groups import recover_group_norms
from graphport.passes.layout import optimize_layout
from graphport.passes.simplify import RESHAPES, polish, simplify

_INT32, _INT64 = DTYPE_NUMBERS[INT32], DTYPE_NUMBERS[INT64]
_SEEN_BY_PASSES = (ops.Transpose, *RESHAPES, ops.ShapeOf, ops.Gather, ops.BroadcastTo, ops.MatMul)
# Simplifying moves transposes out of the axis that a 1-D convolution adds, where a second layout pass finds them.
_BETWEEN_ROUNDS: list[Callable[[Graph], None]] = [
    clean_up, simplify, optimize_layout, simplify, optimize_layout, simplify, polish, clean_up,
]  # fmt: skip
_INDEX_SIZE = 1 << 12  # elements; larger integer constants are not read to see whether they fit int32


class Effect(Opaque, abstract=True):
    """A TensorFlow node that runs although nothing reads it."""

    has_effect = True


def lower_to_tensorflow(graph: Graph) -> tuple[Graph, list[str]]:
    """The graph as TensorFlow nodes, and notes for the user."""
    reason = "it has a meaning only in ONNX"
    if foreign := [Refusal(n.op.kind, n.name, reason) for n in graph.walk() if isinstance(n.op, Opaque)]:
        raise UnsupportedError.listing("Cannot export to TensorFlow", foreign)
    target, graph = TensorflowTarget(graph), graph.copy()
    recover_group_norms(graph)
    # Convolutions and their kin come first. They are channels-last, and so bring transposes for the passes to cancel.
    graph = target.lower(graph)
    for run in _BETWEEN_ROUNDS:
        run(graph)
    target.is_last_round = True
    return target.lower(graph), target.notes


class TensorflowTarget(Target):
    def __init__(self, graph: Graph) -> None:
        super().__init__(table, "TensorFlow", source=graph.provenance.framework)
        self.is_last_round = False

    def keeps(self, op: Op, inputs: Sequence[Value]) -> bool:
        return not self.is_last_round and (op.defines("layout_inputs") or type(op) in _SEEN_BY_PASSES)

    def translate(self, op: Op, inputs: Sequence[Value], types: Sequence[Any]) -> list[Value]:
        if op.broadcasts and len(inputs) > 1 and _broadcast_axes(op, inputs) > MOST_BROADCAST_AXES:
            shape = ops.shape_of(reduce(lambda a, b: ops.BroadcastTo()(a, ops.shape_of(b)), inputs))
            flat = op.apply(*[ops.reshape(ops.BroadcastTo()(value, shape), [-1]) for value in inputs])
            return [ops.reshape(value, shape) for value in flat]
        return super().translate(op, inputs, types)

    def emit(self, kind: str, inputs: Sequence[Value], attributes: dict[str, Any], types: Sequence[Any]) -> list[Value]:
        """Type and length attributes follow from the inputs and `types`, unless they are given.

        The inputs of a list come one by one. Trailing outputs may be left out of `types`. Integers are cast to what
        the op takes; other inputs are widened, and outputs narrowed again, where no kernel has their dtype.
        """
        if kind in ("If", "While"):  # their attributes depend on how the weights are stored
            captures = attributes.pop("captures", 0)
            op = Opaque(kind=kind, attributes=tuple(attributes.items()), types=tuple(types), captures=captures)
            return current_graph().add(op, inputs)
        definition = op_defs()[kind]
        ins = _bind(definition.input_arg, [value.type for value in inputs], attributes)
        outs = _bind(definition.output_arg, types, attributes)
        assert len(ins) == len(inputs) and len(outs) >= len(types), f"{kind} has {len(ins)} inputs, {len(outs)} outputs"
        attributes |= _choose_dtypes(kind, list(zip(ins, inputs)), list(zip(outs, types)), attributes)
        inputs = [_fitted(kind, value, arg.type or attributes.get(arg.type_attr)) for arg, value in zip(ins, inputs)]
        made = [_retyped(type, arg.type or attributes.get(arg.type_attr)) for arg, type in zip(outs, types)]
        op = (Opaque if outs else Effect)(kind=kind, attributes=tuple(attributes.items()), types=tuple(made))
        outputs = current_graph().add(op, inputs)
        return [value if own is type else ops.cast(value, type.dtype) for value, own, type in zip(outputs, made, types)]


def _broadcast_axes(op: Op, inputs: Sequence[Value]) -> int:
    """How many axes a kernel may have to work on, once it has merged the neighbours that stretch alike."""
    shapes = [value.shape for value in inputs if value.has_rank and value.rank]
    rank = max(map(len, shapes), default=0)
    if rank <= MOST_BROADCAST_AXES or isinstance(op, ops.Where):  # whose kernel merges none
        return rank
    columns = [sizes for sizes in zip(*[(1,) * (rank - len(s)) + s for s in shapes]) if set(sizes) != {1}]
    return len(list(groupby(columns, lambda sizes: sizes if len({*sizes} - {1}) > 1 else [s == 1 for s in sizes])))


def _bind(arguments: Sequence[Any], types: Sequence[Type], attributes: dict[str, Any]) -> list[Any]:
    """The argument that each of `types` belongs to. Adds the attributes that give lists their lengths."""
    lengths = [argument_length(argument, attributes) for argument in arguments]
    spare = (len(types) - sum(filter(None, lengths))) // max(lengths.count(None), 1)
    bound: list[Any] = []
    for argument, length in zip(arguments, lengths):
        if length is None and argument.number_attr:
            attributes[argument.number_attr] = spare
        elif length is None:
            attributes[argument.type_list_attr] = tuple(map(type_number, types[len(bound) : len(bound) + spare]))
        bound += [argument] * (spare if length is None else length)
    return bound


def argument_length(argument: Any, attributes: dict[str, Any]) -> int | None:
    """How many tensors an op's argument stands for, if the attributes tell."""
    if argument.type_list_attr:
        return len(attributes[argument.type_list_attr]) if argument.type_list_attr in attributes else None
    return attributes.get(argument.number_attr) if argument.number_attr else 1


def _choose_dtypes(
    kind: str, inputs: list[tuple[Any, Value]], outputs: list[tuple[Any, Type]], attributes: dict[str, Any]
) -> dict[str, int]:
    choices, shown = [], set()
    for name, allowed in allowed_dtypes(kind).items():
        values = [value for argument, value in inputs if argument.type_attr == name]
        results = [type for argument, type in outputs if argument.type_attr == name]
        types: list[Any] = [value.type for value in values] or results
        is_index = bool(allowed) and name != "T" and all(n in DTYPES and is_integer(DTYPES[n]) for n in allowed)
        is_index |= set(allowed) == {_INT32, _INT64} and not results
        numbers: tuple[int, ...]
        if name in attributes:
            given = attributes[name]
            numbers = (given if isinstance(given, int) else dtype_number(np.dtype(given)),)
        elif not types:
            default = next(attribute.default_value for attribute in op_defs()[kind].attr if attribute.name == name)
            numbers = (default.type, *allowed) if default.type else allowed
            assert numbers, f"{kind} needs its attribute {name}"
        elif not isinstance(types[0], TensorType) or types[0].dtype.names:
            numbers = (type_number(types[0]),)
        elif is_index and is_integer(types[0].dtype):
            # Gradients and TensorFlow Lite know some ops only with int32.
            is_small = bool(values) and all(map(_fits_int32, values))
            numbers = (_INT32, _INT64) if is_small else (_INT64, _INT32)
        else:
            dtypes = {type.dtype for type in types}
            assert len(dtypes) == 1 or all(map(is_integer, dtypes)), f"{kind} got {dtypes} for its type {name}"
            dtype = dtypes.pop() if len(dtypes) == 1 else INT64
            numbers = lossless_dtypes(kind, dtype)
            shown.add(dtype_name(dtype))
        choices.append((name, numbers))
    chosen = workable_dtypes(kind, tuple(choices))
    if chosen is None:
        raise UnsupportedError(f"TensorFlow has no {kind} for {' and '.join(sorted(shown)) or 'these types'}")
    return chosen


def _fits_int32(value: Value) -> bool:
    if value.is_constant and (value.size or 0) <= _INDEX_SIZE:
        return bool((value.constant == value.constant.astype(INT32)).all())
    return np.can_cast(value.dtype, INT32)


def _fitted(kind: str, value: Value, number: int | None) -> Value:
    if number not in DTYPES or value.dtype == DTYPES[number]:
        return value
    is_exact = number in lossless_dtypes(kind, value.dtype) or (is_integer(value.dtype) and is_integer(DTYPES[number]))
    if not is_exact and not (value.is_constant and (value.constant.astype(DTYPES[number]) == value.constant).all()):
        raise UnsupportedError(f"TensorFlow has no {kind} for {dtype_name(value.dtype)}")
    return ops.cast(value, DTYPES[number])


def _retyped(type: Any, number: int | None) -> Type:
    return type if number not in DTYPES or type.dtype == DTYPES[number] else type._replace(dtype=DTYPES[number])
