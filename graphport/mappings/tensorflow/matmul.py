"""Matrix products."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Value, is_complex
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads


@reads("MatMul", op=ops.MatMul)
def read_matmul(node: SourceNode, a: Value, b: Value) -> Value:
    node.ignore("grad_a", "grad_b")
    a, b = (ops.transpose(x, (1, 0)) if node[key] else x for x, key in ((a, "transpose_a"), (b, "transpose_b")))
    return a @ b


@reads("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", op=ops.MatMul)
def read_batch_matmul(node: SourceNode, a: Value, b: Value) -> Value:
    node.ignore("grad_x", "grad_y")
    if is_complex(a.dtype) and (node["adj_x"] or node["adj_y"]):
        raise UnsupportedError("the adjoint of a complex matrix is not supported")
    a, b = (ops.cast(x, node.get("Tout", x.dtype)) for x in (a, b))
    return (ops.matrix_transpose(a) if node["adj_x"] else a) @ (ops.matrix_transpose(b) if node["adj_y"] else b)
