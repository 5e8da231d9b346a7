"""Matrix products."""

from __future__ import annotations

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT64, Value, is_integer
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes


@reads("MatMul", op=ops.MatMul)
def read_matmul(node: SourceNode, a: Value, b: Value) -> Value:
    return matmul(a, b)


def matmul(a: Value, b: Value) -> Value:
    """NumPy's product, in which either side may be a vector."""
    if b.rank == 1:
        return ops.squeeze(matmul(a, ops.expand_dims(b, 1)), -1)
    if not a.has_rank and b.rank == 2:
        return ops.squeeze(ops.expand_dims(a, -2) @ b, -2)
    return ops.squeeze(ops.expand_dims(a, 0) @ b, -2) if a.rank == 1 else a @ b


@reads("Gemm", op=ops.MatMul)
def read_gemm(node: SourceNode, a: Value, b: Value, c: Value | None = None) -> Value:
    """From opset 29, `a` may have any rank."""
    a, b = _matrix(a) if node.version < 29 else a, _matrix(b)
    a = ops.matrix_transpose(a) if node["transA"] and a.rank > 1 else a
    b = ops.matrix_transpose(b) if node["transB"] else b
    alpha, beta = node["alpha"], node["beta"]
    terms = [(matmul(a, b), alpha), *([] if c is None or beta == 0 else [(c, beta)])]
    dtype = FLOAT64 if is_integer(a.dtype) and (alpha % 1 or beta % 1) else a.dtype
    scaled = [ops.cast(term, dtype) if factor == 1 else ops.cast(term, dtype) * factor for term, factor in terms]
    return ops.cast(ops.add_all(*scaled), a.dtype)


def _matrix(x: Value) -> Value:
    if not x.has_rank:
        return ops.reshape(x, [ops.dim(x, 0), ops.dim(x, 1)])
    if x.rank != 2:
        raise GraphportError(f"it needs a matrix, not {x.type}")
    return x


@writes(ops.MatMul, "MatMul")
def write_matmul(op: ops.MatMul, a: Value, b: Value) -> Value:
    return emit("MatMul", a, b)
