"""Resizing images, and its gradient ops."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, TensorType, Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.lowering import result_types
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.kernels import KERNELS
from graphport.ops.resize import Resampling, Resize, ResizeArea, ScaleAndTranslate

_KINDS = {"nearest": "ResizeNearestNeighbor", "linear": "ResizeBilinear", "cubic": "ResizeBicubic"}
_MODES = {kind: mode for mode, kind in _KINDS.items()}
_AXES = (2, 3)
_CUBIC_TABLE_SIZE = 1024  # the kernel looks its weights up


def _resize(mode: str, align_corners: bool, half_pixel_centers: bool) -> Resize:
    if align_corners and half_pixel_centers:
        raise GraphportError("align_corners and half_pixel_centers exclude each other")
    centered = "center" if mode == "nearest" else "half_pixel"
    coordinates = "align_corners" if align_corners else centered if half_pixel_centers else "asymmetric"
    op = Resize(axes=_AXES, mode=mode, coordinates=coordinates, by_step=True)
    if mode == "cubic":
        op = op.replace(subdivisions=_CUBIC_TABLE_SIZE)
        return op.replace(cubic_a=-0.5, exclude_outside=True) if half_pixel_centers else op
    return op.replace(rounding="round_prefer_ceil") if mode == "nearest" and align_corners else op


def _op_of(node: SourceNode) -> Resampling:
    kind = node.kind.removesuffix("Grad")
    if kind in _MODES:
        return _resize(_MODES[kind], node["align_corners"], node["half_pixel_centers"])
    if kind == "ResizeArea":
        return ResizeArea(axes=_AXES, align_corners=node["align_corners"])
    if (kernel := node["kernel_type"].lower()) not in KERNELS:
        raise GraphportError(f"there is no kernel named {kernel!r}; choose from {', '.join(KERNELS)}")
    return ScaleAndTranslate(axes=_AXES, kernel=kernel, antialias=node["antialias"])


def with_rank(x: Value, rank: int) -> Value:
    """For an input whose rank the op prescribes."""
    return x if x.has_rank else ops.reshape(x, [ops.dim(x, axis) for axis in range(rank)])


def pair(sizes: Value) -> Value:
    """A height and a width."""
    return ops.reshape(ops.cast(sizes, INT64), [2])


def read_resize(node: SourceNode, images: Value, size: Value, *parameters: Value) -> Value:
    if node.kind != "ResizeNearestNeighbor":
        images = ops.cast(images, FLOAT32)
    return ops.channels_last(_op_of(node)(ops.channels_first(with_rank(images, 4)), pair(size), *parameters))


reads(*_MODES, op=Resize)(read_resize)
reads("ResizeArea", op=ResizeArea)(read_resize)
reads("ScaleAndTranslate", op=ScaleAndTranslate)(read_resize)


@reads(*[f"{kind}Grad" for kind in (*_MODES, "ScaleAndTranslate")], op=ops.ScatterNd)
def read_resize_grad(node: SourceNode, grad: Value, original: Value, *parameters: Value) -> Value:
    is_size = node.kind == "ResizeNearestNeighborGrad"
    sizes = ops.unstack(pair(original), 2) if is_size else [ops.dim(original, 1), ops.dim(original, 2)]
    spread = _op_of(node).spread(ops.channels_first(with_rank(grad, 4)), sizes, *parameters)
    return ops.cast(ops.channels_last(spread), (grad if is_size else original).dtype)


def _emit(kind: str, op: Resampling, x: Value, *inputs: Value, **attributes: Any) -> Value | None:
    if x.rank != 4 or op.axes not in (_AXES, (1, 2)) or (x.dtype != FLOAT32 and kind != _KINDS["nearest"]):
        return None
    shape = result_types()[0].shape
    if op.axes != _AXES:
        return emit(kind, x, *inputs, **attributes)
    out = TensorType(x.dtype, (shape[0], *shape[2:], shape[1]))
    return ops.channels_first(emit(kind, ops.channels_last(x), *inputs, out=out, **attributes))


@writes(Resize, *_MODES)
def write_resize(op: Resize, x: Value, sizes: Value, *scales: Value) -> Value | None:
    if len(op.axes) != 2 or op.antialias or op.coordinates == "region":
        return None
    # Linear interpolation is continuous, so that the rounding of its positions does not matter.
    own = op.replace(by_step=True) if op.mode == "linear" else op
    for corners, centers in ((False, True), (False, False), (True, False)):
        native = _resize(op.mode, corners, centers).replace(axes=op.axes)
        if (native == own and not scales) or (not op.by_step and op.agrees_with(native, x, sizes, *scales)):
            return _emit(_KINDS[op.mode], op, x, sizes, align_corners=corners, half_pixel_centers=centers)
    return None


@writes(ResizeArea, "ResizeArea")
def write_resize_area(op: ResizeArea, x: Value, sizes: Value) -> Value | None:
    return _emit("ResizeArea", op, x, sizes, align_corners=op.align_corners)


@writes(ScaleAndTranslate, "ScaleAndTranslate")
def write_scale_and_translate(op: ScaleAndTranslate, x: Value, *inputs: Value) -> Value | None:
    return _emit("ScaleAndTranslate", op, x, *inputs, kernel_type=op.kernel, antialias=op.antialias)
