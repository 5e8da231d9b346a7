"""Upsampling by whole factors."""

from __future__ import annotations

import numpy as np

from graphport.ir import FLOAT32, Value
from graphport.mappings import emit
from graphport.mappings.onnx import writes
from graphport.ops.upsampling import Repeat


@writes(Repeat, "Resize")
def write_repeat(op: Repeat, x: Value) -> Value | None:
    if x.dtype != FLOAT32 or op.counts[-1] == 1:  # whole rows are faster to tile
        return None
    scales = np.array(op.counts, FLOAT32)
    return emit(
        "Resize", x, None, scales, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
