"""Projective transforms and crops."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT64, Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.table import choice
from graphport.mappings.tensorflow import reads, writes
from graphport.mappings.tensorflow.resize import pair, with_rank
from graphport.ops.warps import CropAndResize, ProjectiveTransform


@reads("ImageProjectiveTransformV2", "ImageProjectiveTransformV3", op=ProjectiveTransform)
def read_transform(node: SourceNode, images: Value, transforms: Value, size: Value, fill: Value | None = None) -> Value:
    mode = choice(node, "interpolation", "NEAREST", "BILINEAR")
    fill_mode = choice(node, "fill_mode", "CONSTANT", "REFLECT", "WRAP", "NEAREST")
    op = ProjectiveTransform(mode=mode.lower(), fill_mode=fill_mode.lower())
    fill = ops.zero(FLOAT32) if fill is None else ops.reshape(fill, [])
    return op(with_rank(images, 4), with_rank(transforms, 2), pair(size), fill)


@writes(ProjectiveTransform, "ImageProjectiveTransformV3")
def write_transform(op: ProjectiveTransform, *inputs: Value) -> Value:
    return emit("ImageProjectiveTransformV3", *inputs, interpolation=op.mode.upper(), fill_mode=op.fill_mode.upper())


@reads("CropAndResize", op=CropAndResize)
def read_crop_and_resize(node: SourceNode, images: Value, boxes: Value, owners: Value, size: Value) -> Value:
    op = CropAndResize(mode=choice(node, "method", "bilinear", "nearest"), fill=node["extrapolation_value"])
    boxes, owners = ops.reshape(boxes, [ops.dim(boxes, 0), 4]), ops.cast(with_rank(owners, 1), INT64)
    return op(ops.cast(with_rank(images, 4), FLOAT32), boxes, owners, pair(size))


@writes(CropAndResize, "CropAndResize")
def write_crop_and_resize(op: CropAndResize, images: Value, *inputs: Value) -> Value | None:
    if images.dtype != FLOAT32:
        return None
    return emit("CropAndResize", images, *inputs, method=op.mode, extrapolation_value=op.fill)
