"""Non-maximum suppression, and pooling regions of interest."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT64, Value, constant
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.mappings.table import choice
from graphport.ops.regions import MaxRoiPool, RoiAlign
from graphport.ops.suppression import NonMaxSuppression, no_floor


@reads("NonMaxSuppression", op=NonMaxSuppression)
def read_suppression(node: SourceNode, boxes: Value, scores: Value, *given: Value | None) -> Value:
    if node["center_point_box"]:
        centres, reach = boxes[..., :2], boxes[..., 2:] / 2
        boxes = ops.concat([centres - reach, centres + reach], -1)
    scalars = [constant(0), constant(0, FLOAT32), no_floor()]
    for index, value in enumerate(given):
        if value is not None:
            scalars[index] = ops.reshape(value, [])
    return NonMaxSuppression()(boxes, scores, *scalars)


@writes(NonMaxSuppression, "NonMaxSuppression")
def write_suppression(op: NonMaxSuppression, boxes: Value, scores: Value, *scalars: Value) -> Value:
    return emit("NonMaxSuppression", boxes, scores, *[ops.reshape(value, [1]) for value in scalars])


@reads("RoiAlign", op=RoiAlign)
def read_roi_align(node: SourceNode, x: Value, regions: Value, owners: Value) -> Value:
    op = RoiAlign(
        bins=(node["output_height"], node["output_width"]),
        scale=node["spatial_scale"],
        samples=node["sampling_ratio"],
        takes_max=choice(node, "mode", "avg", "max") == "max",
        half_pixel=node.get("coordinate_transformation_mode") == "half_pixel",
    )
    return op(x, regions, owners)


@writes(RoiAlign, "RoiAlign", since=16)
def write_roi_align(op: RoiAlign, *inputs: Value) -> Value:
    return emit(
        "RoiAlign",
        *inputs,
        output_height=op.bins[0],
        output_width=op.bins[1],
        spatial_scale=op.scale,
        sampling_ratio=op.samples,
        mode="max" if op.takes_max else "avg",
        coordinate_transformation_mode="half_pixel" if op.half_pixel else "output_half_pixel",
    )


@reads("MaxRoiPool", op=MaxRoiPool)
def read_max_roi_pool(node: SourceNode, x: Value, regions: Value) -> Value:
    op = MaxRoiPool(bins=node["pooled_shape"], scale=node["spatial_scale"])
    return op(x, regions[:, 1:], ops.cast(regions[:, 0], INT64))
