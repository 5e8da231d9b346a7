"""GridSample."""

from __future__ import annotations

from graphport.ir import Value
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.mappings.table import choice
from graphport.ops.warps import GridSample


@reads("GridSample", op=GridSample)
def read_grid_sample(node: SourceNode, x: Value, grid: Value) -> Value:
    mode = choice(node, "mode", "nearest", "linear", "cubic", "bilinear", "bicubic").removeprefix("bi")
    padding = choice(node, "padding_mode", "zeros", "border", "reflection")
    return GridSample(mode=mode, padding=padding, align_corners=bool(node["align_corners"]))(x, grid)


@writes(GridSample, "GridSample", since=16)
def write_grid_sample(op: GridSample, x: Value, grid: Value) -> Value | None:
    if x.rank != 4 or x.dtype != grid.dtype:
        return None
    mode = op.mode if target().opset >= 20 or op.mode == "nearest" else f"bi{op.mode}"
    return emit("GridSample", x, grid, mode=mode, padding_mode=op.padding, align_corners=int(op.align_corners))
