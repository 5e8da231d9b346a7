"""Optionals, in which a branch hands its inner tensors on to its gradient.

One that is empty does not say what it could hold, so each is a float64 vector: a tensor's shape, then its elements.
"""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import FLOAT64, INT64, TensorType, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.ops.records import from_floats, to_floats


@reads("OptionalNone")
def read_none(node: SourceNode) -> Value:
    return constant(np.zeros(0), FLOAT64)


@reads("OptionalFromValue", op=ops.Concat)
def read_from_value(node: SourceNode, *held: Value) -> Value:
    if len(held) != 1 or not isinstance(held[0].type, TensorType):
        raise UnsupportedError("an optional must hold one tensor")
    (x,) = held
    header = ops.vector([ops.rank_of(x), ops.shape_of(x)])
    return ops.concat([ops.cast(header, FLOAT64), ops.reshape(to_floats(x), [-1])], 0)


@reads("OptionalHasValue")
def read_has_value(node: SourceNode, optional: Value) -> Value:
    return ops.size_of(optional) > 0


@reads("OptionalGetValue", op=ops.Reshape)
def read_get_value(node: SourceNode, optional: Value) -> Value:
    dtypes, shapes = node["output_types"], node["output_shapes"]
    if len(dtypes) != 1 or not isinstance(dtypes[0], np.dtype) or shapes[0] is None:
        raise UnsupportedError("an optional must hold one tensor of known rank")
    sizes = [n if isinstance(n, int) else ops.cast(optional[1 + axis], INT64) for axis, n in enumerate(shapes[0])]
    return ops.reshape(from_floats(optional[1 + len(sizes) :], dtypes[0]), sizes)
