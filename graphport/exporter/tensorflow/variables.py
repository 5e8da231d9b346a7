"""Which constants of a lowered graph become variables, and which of those can be trained."""

from __future__ import annotations

from typing import NamedTuple

from graphport.exporter.tensorflow.names import Names, split_port
from graphport.exporter.tensorflow.nodes import constants_in
from graphport.formats.tensorflow_encoding import dtype_number
from graphport.formats.tensorflow_kernels import workable_dtypes
from graphport.ir import STRING, Graph, TensorType, Type, Value, is_complex, is_float
from graphport.ir.folding import is_huge_repeat, stored_size
from graphport.ops.opaque import Opaque

_LARGE = 1 << 14  # elements; from here on any numeric constant goes to the checkpoint, which has no size limit
# What these take is a weight, even if it is a single number or all zeros.
_LAYERS = {
    "BatchMatMulV2", "BiasAdd", "Conv2D", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropInputV2",
    "DepthwiseConv2dNative", "MatMul",
}  # fmt: skip


class Variable(NamedTuple):
    name: str
    is_trainable: bool


def choose_variables(graph: Graph, names: Names) -> dict[Value, Variable]:
    in_layers, in_arithmetic = set[Value](), set[Value]()
    for node in graph.walk():
        assert isinstance(node.op, Opaque)
        if any(_carries_gradients(value.type) for value in node.outputs):  # unlike a comparison
            in_arithmetic.update(node.inputs)
        if node.op.kind in _LAYERS:
            in_layers.update(node.inputs)
    variables = {}
    for value in constants_in([graph]):
        name = _source_name(value)
        is_weight = name is not None and _can_learn(value) and (value in in_layers or _looks_learned(value))
        if is_weight or (stored_size(value) >= _LARGE and _fits_a_variable(value)):
            is_trainable = is_weight and value in in_arithmetic
            variables[value] = Variable(names.take(split_port(name or "constant")[0]), is_trainable)
    return variables


def _fits_a_variable(value: Value) -> bool:
    choice = (("dtype", (dtype_number(value.dtype),)),)
    return value.dtype != STRING and workable_dtypes("AssignVariableOp", choice) is not None


def _carries_gradients(type: Type) -> bool:
    if not isinstance(type, TensorType):
        return _carries_gradients(type.element)
    return (is_float(type.dtype) and type.dtype.itemsize > 1) or is_complex(type.dtype)


def _can_learn(value: Value) -> bool:
    return _carries_gradients(value.type) and value.rank > 0 and bool(value.size) and not is_huge_repeat(value)


def _looks_learned(value: Value) -> bool:
    """Not a single number, nor one that fills a mask or an initial state. A fresh bias or gain does count."""
    return value.size != 1 and (stored_size(value) > 1 or value.size in value.shape)


def _source_name(value: Value) -> str | None:
    """The name of the weight that `value` is or was derived from; None for what an expansion made up."""
    if value.name or not value.origin:
        return value.name
    sources = [source for source in value.origin.inputs if is_float(source.dtype) or source.origin]
    return next(filter(None, map(_source_name, sorted(sources, key=lambda source: -(source.size or 0)))), None)
