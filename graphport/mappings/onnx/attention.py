"""Writing Attention. It is read through the standard's function body."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import Value
from graphport.mappings import emit
from graphport.mappings.onnx import writes
from graphport.ops.attention import Attention


@writes(Attention, "Attention", since=23)
def write_attention(op: Attention, query: Value, key: Value, value: Value, bias: Value | None = None) -> Value:
    if bias is not None:  # ONNX Runtime broadcasts only its first two axes
        bias = ops.BroadcastTo()(_never_blank(bias), [1, 1, ops.dim(query, 1), ops.dim(key, 1)])
    return emit(
        "Attention", query, key, value, bias, scale=op.scale, q_num_heads=op.heads, kv_num_heads=op.heads // op.group
    )


def _never_blank(bias: Value) -> Value:
    """The op gives zeros for a row of the lowest number or of -inf, where a softmax gives equal weights or NaN."""
    lowest = np.finfo(bias.dtype).min
    bias = ops.Where()(ops.Equal()(bias, float(lowest)), float(np.nextafter(lowest, 0)), bias)
    return bias + ops.Max(axes=(-1,), keep_dims=True)(bias) * 0 if bias.rank else bias + bias * 0
