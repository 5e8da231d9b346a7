"""Colour spaces and adjustments, and the ops that draw boxes or crop around them."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT64, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.mappings.tensorflow.random import seeds_of
from graphport.mappings.tensorflow.resize import with_rank
from graphport.ops import colour
from graphport.ops.boxes import DrawBoxes, RandomCropWindow

row("RGBToHSV", op=colour.RgbToHsv)
row("HSVToRGB", op=colour.HsvToRgb)
row("AdjustHue", op=colour.AdjustHue)
row("AdjustSaturation", op=colour.AdjustSaturation)
row("AdjustContrastv2", op=colour.AdjustContrast)

_DEFAULT_COLOURS = [
    (1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1),
]  # fmt: skip


@reads("DrawBoundingBoxes", "DrawBoundingBoxesV2", op=DrawBoxes)
def read_draw_boxes(node: SourceNode, images: Value, boxes: Value, colours: Value | None = None) -> Value:
    images, defaults = with_rank(images, 4), constant(_DEFAULT_COLOURS, FLOAT32)
    defaults = ops.Where()(ops.Equal()(ops.dim(images, 3), 1), 1, defaults)  # on grey images, all are white
    given = defaults if colours is None else with_rank(colours, 2)
    (colours,) = ops.cond(ops.size_of(given) > 0, lambda: given, lambda: defaults)
    return DrawBoxes()(images, with_rank(boxes, 3), colours)


@reads("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", op=RandomCropWindow)
def read_sample_box(node: SourceNode, shape: Value, boxes: Value, coverage: Value | None = None) -> list[Value]:
    op = RandomCropWindow(
        aspect_ratios=node["aspect_ratio_range"],
        areas=node["area_range"],
        attempts=node["max_attempts"],
        seeds=seeds_of(node),
    )
    if not node["use_image_if_no_bounding_boxes"]:
        ops.Assert(message="there are no bounding boxes").apply(ops.size_of(boxes) > 0)
    extent = ops.reshape(ops.cast(shape, INT64), [3])[:2]
    coverage = constant(node["min_object_covered"], FLOAT32) if coverage is None else coverage
    corner, size = op.apply(extent, ops.reshape(boxes, [ops.size_of(boxes) // 4, 4]), coverage)
    window = ops.cast(ops.stack([corner, corner + size]), FLOAT32) / ops.cast(extent, FLOAT32)
    return [ops.vector([corner, 0]), ops.vector([size, -1]), ops.reshape(window, [1, 1, 4])]
