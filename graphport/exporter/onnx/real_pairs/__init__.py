"""Rewriting complex arithmetic as real arithmetic, because ONNX Runtime has no complex kernels.

Every complex result is rebuilt as `Complex(real, imaginary)`, and every reader takes the parts from there, which
leaves the Complex nodes unused.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import (
    Graph,
    Op,
    TensorType,
    Type,
    Value,
    constant,
    current_graph,
    inline,
    innermost,
    is_complex,
    trace,
)
from graphport.mappings.lowering import Target
from graphport.mappings.table import Table
from graphport.ops.complex import Complex, Imag, Real, real_dtype

table = Table(__name__)
writes = table.writes


def without_complex(graph: Graph) -> Graph:
    names = [value.name for value in graph.inputs] + graph.output_names
    for name, value in zip(names, (*graph.inputs, *graph.outputs)):
        if _is_complex(value.type):
            raise UnsupportedError(
                f"{name!r} is {value.type}, and ONNX Runtime has no complex inputs or outputs. "
                "Cut the model where the values are real, with --inputs or --outputs."
            )
    return _RealPairs(table, "ONNX").lower(graph) if _holds_complex(graph) else graph


def _is_complex(type: Type) -> bool:
    return is_complex(innermost(type).dtype)


def _holds_complex(graph: Graph) -> bool:
    values = [*graph.inputs, *graph.outputs, *(value for node in graph.walk() for value in node.inputs)]
    return any(_is_complex(value.type) for value in values)


def parts(z: Value) -> Sequence[Value]:
    """The real and the imaginary part, which have one shape."""
    if z.is_constant:
        return constant(z.constant.real), constant(z.constant.imag)
    if z.node and isinstance(z.op, Complex):
        return z.node.inputs
    # What makes `z` was refused. Go on, to find what else is.
    return [Graph.append(current_graph(), op, [z], [op.infer(z)])[0] for op in (Real(), Imag())]


def part_by_part(op: Op, *inputs: Value) -> list[Value]:
    """For an op that is linear in its complex inputs, with real coefficients."""
    pairs = [parts(value) if _is_complex(value.type) else (value, value) for value in inputs]
    reals, imaginaries = (op.apply(*side) for side in zip(*pairs))
    return [Complex()(*pair) for pair in zip(reals, imaginaries)]


def _broadcast(real: Value, imaginary: Value) -> list[Value]:
    if real.has_rank and real.tensor_type.shape == imaginary.tensor_type.shape:
        return [real, imaginary]
    return [ops.BroadcastTo()(real, ops.shape_of(imaginary)), ops.BroadcastTo()(imaginary, ops.shape_of(real))]


def _split(values: Iterable[Value]) -> list[Value]:
    return [part for z in values for part in ((Real()(z), Imag()(z)) if _is_complex(z.type) else (z,))]


def _joined(values: Iterable[Value], types: Sequence[Type]) -> list[Value]:
    rest = iter(values)
    return [Complex()(next(rest), next(rest)) if _is_complex(type) else next(rest) for type in types]


def _split_types(types: Sequence[Any]) -> list[Type]:
    return [
        part
        for type in types
        for part in ([type._replace(dtype=real_dtype(type.dtype))] * 2 if _is_complex(type) else [type])
    ]


def _with_real_interface(graph: Graph) -> Graph:
    types = [value.type for value in graph.inputs]
    return trace(lambda *inputs: _split(inline(graph, _joined(inputs, types))), _split_types(types))


class _RealPairs(Target):
    def translate(self, op: Op, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        every_type = [*types, *(value.type for value in inputs)]
        if not (any(map(_is_complex, every_type)) or any(map(_holds_complex, op.graphs))):
            return Graph.append(current_graph(), op, inputs, types)
        if isinstance(op, Complex):
            return Graph.append(current_graph(), op, _broadcast(*inputs), types)
        if any(_is_complex(type) and not isinstance(type, TensorType) for type in every_type):
            raise UnsupportedError("a list of complex tensors is not supported")
        if isinstance(op, ops.If | ops.While):
            return self._nested(op, inputs, types)
        if op.moved_inputs != 0 and all(map(_is_complex, types)) and not op.is_random:
            return part_by_part(op, *inputs)
        return super().translate(op, inputs, types)

    def _nested(self, op: ops.If | ops.While, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        op = op.map_graphs(lambda graph: self.lower(_with_real_interface(graph)))
        if isinstance(op, ops.While):
            op = op.replace(states=len(_split_types(types[: op.states])))
        return _joined(Graph.append(current_graph(), op, _split(inputs), _split_types(types)), types)
