"""Upsampling by whole factors."""

from __future__ import annotations

import numpy as np

from graphport.ir import FLOAT32, Value
from graphport.mappings import emit
from graphport.mappings.onnx import writes
from graphport.ops.upsampling import Repeat

_SHORTEST_ROW = 32  # elements


def _is_faster_to_tile(op: Repeat, x: Value) -> bool:
    """Tile copies whole rows. Resize wins on short ones, and on a channels-first image, whose layout it can keep."""
    row, is_image = x.shape[-1], x.rank == 4 and op.counts[:2] == (1, 1)
    return op.counts[-1] == 1 and not is_image and not (isinstance(row, int) and row < _SHORTEST_ROW)


@writes(Repeat, "Resize")
def write_repeat(op: Repeat, x: Value) -> Value | None:
    if x.dtype != FLOAT32 or _is_faster_to_tile(op, x):
        return None
    scales = np.array(op.counts, FLOAT32)
    return emit(
        "Resize", x, None, scales, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
