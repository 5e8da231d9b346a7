"""Scaled dot-product attention."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Op, TensorType, Value
from graphport.ops.softmax import Softmax
from graphport.ops.upsampling import Repeat


class Attention(Op):
    """softmax(scale * query . key + bias) . value, for each head.

    Inputs: query, key and value, each [batch, length, heads * depth], and perhaps a bias that broadcasts to
    [batch, heads, query length, key length]. Each head of key and value serves `group` heads of the query in a row.
    """

    heads: int
    scale: float
    group: int = 1

    def infer(self, query: Value, key: Value, value: Value, *bias: Value) -> TensorType:
        return TensorType(
            ops.common_dtype(query, key, value, *bias), (*query.shape[:2], value.static_dim(2) * self.group)
        )

    def expand(self, query: Value, key: Value, value: Value, bias: Value | None = None) -> Value:
        share = Repeat(counts=(1, self.group, 1, 1))
        keys, values = (share(_by_head(x, self.heads // self.group)) for x in (key, value))
        scores = _by_head(query, self.heads) @ ops.matrix_transpose(keys) * self.scale
        mixed = Softmax()(scores if bias is None else scores + bias) @ values
        return ops.reshape(ops.move_axis(mixed, 1, 2), [*ops.dims(query)[:2], value.static_dim(2) * self.group])


def _by_head(x: Value, heads: int) -> Value:
    return ops.move_axis(ops.reshape(x, [*ops.dims(x)[:2], heads, x.static_dim(2) // heads]), 2, 1)
