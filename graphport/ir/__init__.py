"""The graph: types, values, nodes, the builder and the base class of ops."""

from graphport.ir.dims import (
    Dim,
    Shape,
    Symbol,
    broadcast_shapes,
    divide_dims,
    is_static,
    merge_dims,
    multiply_dims,
    normalize_axes,
    normalize_axis,
)
from graphport.ir.graph import Graph, Inline, Provenance, close, inline, trace
from graphport.ir.op import Gradients, Op, Results, any_rank, as_list, current_graph, evaluate
from graphport.ir.types import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INT64_MAX,
    INT64_MIN,
    STRING,
    Array,
    DType,
    OptionalType,
    SequenceType,
    TensorType,
    Type,
    dtype_name,
    highest,
    innermost,
    is_complex,
    is_float,
    is_integer,
    join_types,
    lowest,
)
from graphport.ir.value import Node, Value, constant

__all__ = [
    "BOOL", "FLOAT16", "FLOAT32", "FLOAT64", "INT32", "INT64", "INT64_MAX", "INT64_MIN", "STRING",
    "Array", "DType", "Dim", "Gradients", "Graph", "Inline", "Node", "Op", "OptionalType", "Provenance", "Results",
    "SequenceType", "Shape", "Symbol", "TensorType", "Type", "Value",
    "any_rank", "as_list", "broadcast_shapes", "close", "constant", "current_graph", "divide_dims", "dtype_name",
    "evaluate", "highest", "inline", "innermost",
    "is_complex", "is_float", "is_integer", "is_static", "join_types", "lowest",
    "merge_dims", "multiply_dims", "normalize_axes", "normalize_axis", "trace",
]  # fmt: skip
