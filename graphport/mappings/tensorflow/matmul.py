"""Matrix products."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Value
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.ops.complex import adjoint


@reads("MatMul", op=ops.MatMul)
def read_matmul(node: SourceNode, a: Value, b: Value) -> Value:
    node.ignore("grad_a", "grad_b")
    a, b = (ops.transpose(x, (1, 0)) if node[key] else x for x, key in ((a, "transpose_a"), (b, "transpose_b")))
    return a @ b


@reads("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", op=ops.MatMul)
def read_batch_matmul(node: SourceNode, a: Value, b: Value) -> Value:
    node.ignore("grad_x", "grad_y")
    a, b = (ops.cast(x, node.get("Tout", x.dtype)) for x in (a, b))
    return (adjoint(a) if node["adj_x"] else a) @ (adjoint(b) if node["adj_y"] else b)
