"""Writing matrix products."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Value, is_complex
from graphport.mappings import emit
from graphport.mappings.tensorflow import writes
from graphport.mappings.tensorflow.emitted import emitted_as


@writes(ops.MatMul, "MatMul", "BatchMatMulV2")
def write_matmul(op: ops.MatMul, a: Value, b: Value) -> Value:
    (a, swaps_a), (b, swaps_b) = _untransposed(a), _untransposed(b)
    if a.has_rank and b.has_rank and a.rank == b.rank == 2:
        return emit("MatMul", a, b, transpose_a=swaps_a, transpose_b=swaps_b)
    return emit("BatchMatMulV2", a, b, adj_x=swaps_a, adj_y=swaps_b)


def _untransposed(x: Value) -> tuple[Value, bool]:
    """The operand before a swap of its last two axes, which the product does for free."""
    if (node := emitted_as(x, "Transpose")) and node.inputs[1].is_constant and not is_complex(x.dtype):
        rank = node.inputs[1].size or 0
        if node.inputs[1].content == (*range(rank - 2), rank - 1, rank - 2):
            return node.inputs[0], True
    return x, False
