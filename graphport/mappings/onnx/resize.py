"""Resize, and the Upsample that it replaced."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import FLOAT32, FLOAT64, INT64, Dim, Value, constant, is_float, normalize_axis
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.mappings.table import choice
from graphport.ops.kernels import round_half_away
from graphport.ops.quantization import saturated
from graphport.ops.resize import Resize, ScaleAndTranslate, whole_factor

_RENAMED = {"tf_half_pixel_for_nn": "center", "tf_crop_and_resize": "region"}
_SAME_NAME = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")


def _mode(node: SourceNode) -> str:
    return choice(node, "mode", "nearest", "linear", "cubic", "bilinear").removeprefix("bi")


@reads("Upsample", op=Resize)
@reads("Resize", op=Resize, until=10)
def read_upsample(node: SourceNode, x: Value, scales: Value | None = None) -> Value:
    op = Resize(axes=tuple(range(x.rank)), mode=_mode(node), coordinates="asymmetric")
    factors = _entries(constant(node["scales"], FLOAT32) if scales is None else ops.cast(scales, FLOAT32), x.rank)
    if op.mode == "nearest" and not all(factor.is_constant and factor.constant >= 1 for factor in factors):
        op = op.replace(rounding="ceil_if_shrinking")
    return _resized(op, x, list(map(_scaled, ops.dims(x), factors)), factors)


@reads("Resize", op=Resize, since=11)
def read_resize(
    node: SourceNode, x: Value, roi: Value | None = None, scales: Value | None = None, sizes: Value | None = None
) -> Value:
    op, policy, fill = _op_of(node, x), node.get("keep_aspect_ratio_policy", "stretch"), node["extrapolation_value"]
    old, factors = [ops.dim(x, axis) for axis in op.axes], None
    if sizes is not None and sizes.size != 0:
        new = _entries(sizes, len(old))
        if policy != "stretch":
            ratios = ops.cast(sizes, FLOAT32) / ops.cast(ops.vector(old), FLOAT32)
            factor = (ops.Min if policy == "not_larger" else ops.Max)()(ratios)
            factors = [factor] * len(old)
            new = [ops.cast(round_half_away(factor * ops.cast(size, FLOAT32)), INT64) for size in old]
    elif scales is not None:
        factors = _entries(ops.cast(scales, FLOAT32), len(old))
        new = list(map(_scaled, old, factors))
    else:
        raise GraphportError("it needs either scales or sizes")
    if op.coordinates != "region":
        return _resized(op, x, new, factors)
    if roi is None:
        raise GraphportError("tf_crop_and_resize needs a roi")
    region = ops.reshape(ops.cast(roi, FLOAT32), [2, len(old)])
    scales = ops.stack(factors or [ops.cast(n, FLOAT32) / ops.cast(o, FLOAT32) for n, o in zip(new, old)])
    return op.fill_outside(_apply(op, x, ops.vector(new), scales, region), x, scales, region, fill)


def _op_of(node: SourceNode, x: Value) -> Resize:
    """With only the properties that matter to its mode."""
    node.ignore("nearest_mode", "cubic_coeff_a", "exclude_outside", "antialias")
    coordinates = choice(node, "coordinate_transformation_mode", *_SAME_NAME, *_RENAMED)
    axes = tuple(normalize_axis(axis, x.rank) for axis in node.get("axes") or range(x.rank))
    op = Resize(axes=axes, mode=_mode(node), coordinates=_RENAMED.get(coordinates, coordinates))
    if op.mode == "nearest":
        return op.replace(rounding=node["nearest_mode"])
    op = op.replace(antialias=bool(node.get("antialias")), exclude_outside=bool(node["exclude_outside"]))
    return op.replace(cubic_a=node["cubic_coeff_a"]) if op.mode == "cubic" else op


def _entries(vector: Value, count: int) -> list[Value]:
    vector = ops.reshape(vector, [count])
    return [vector[index] for index in range(count)]


def _scaled(size: Value, factor: Value) -> Value:
    if factor.is_constant and factor.constant.item().is_integer():
        return size if factor.constant == 1 else size * int(factor.constant)
    return ops.cast(ops.cast(size, FLOAT32) * factor, INT64)


def _resized(op: Resize, x: Value, sizes: list[Value], factors: list[Value] | None) -> Value:
    """Leaves out the axes that are known to stay as they are."""
    if factors is None:
        stay = [size.content[0] is not None and size.content[0] == x.shape[a] for a, size in zip(op.axes, sizes)]
    else:
        stay = [factor.is_constant and factor.constant == 1 for factor in factors]
    kept = [index for index in range(len(sizes)) if not stay[index]]
    if not kept:
        return x
    inputs = [ops.vector([sizes[index] for index in kept])]
    if factors and not all(factor.is_constant and factor.constant.item().is_integer() for factor in factors):
        inputs.append(ops.stack([factors[index] for index in kept]))
    return _apply(op.replace(axes=[op.axes[index] for index in kept]), x, *inputs)


def _apply(op: Resize, x: Value, *inputs: Value) -> Value:
    if op.mode == "nearest" or is_float(x.dtype):
        return op(x, *inputs)
    if x.dtype.kind not in "iu" or x.dtype.itemsize > 4 or x.dtype == np.uint32:
        raise UnsupportedError(f"{x.type} can be resized only with mode=nearest")
    y = op(ops.cast(x, FLOAT64), *inputs)
    # ONNX Runtime cuts the fraction off, except when it antialiases.
    return saturated(round_half_away(y) if op.antialias or op.mode == "cubic" else y, x.dtype)


def _emit(x: Value, sizes: Value, **attributes: Any) -> Value:
    """Whole factors are written as scales, which need no arithmetic on an open batch size."""
    if all(factors := list(map(whole_factor, x.shape[2:], sizes.content))):
        return emit("Resize", x, None, np.array([1, 1, *factors], FLOAT32), **attributes)
    return emit("Resize", x, None, None, [*ops.dims(x)[:2], sizes], **attributes)


def _grows(old: Dim, new: Dim) -> bool:
    return new >= old if isinstance(old, int) and isinstance(new, int) else whole_factor(old, new) > 0


@writes(Resize, "Resize")
def write_resize(op: Resize, x: Value, sizes: Value, *parameters: Value) -> Value | None:
    """For images only: ONNX Runtime interpolates few other sets of axes."""
    if x.rank != 4 or op.axes != (2, 3) or parameters or op.antialias or op.rounding == "ceil_if_shrinking":
        return None
    # ONNX Runtime moves transposes through the node, and then finds that it cannot shrink channels-last cubically.
    if op.mode == "cubic" and not all(map(_grows, x.shape[2:], sizes.content)):
        return None
    native = op.replace(by_step=False, subdivisions=0)
    if op.coordinates == "center":
        native = native.replace(coordinates="half_pixel", rounding="round_prefer_ceil")
    # Linear interpolation is continuous, so that the rounding of its positions does not matter.
    is_same = native == (op.replace(by_step=False) if op.mode == "linear" else op) or op.agrees_with(native, x, sizes)
    if not is_same or op.coordinates == "half_pixel_symmetric":
        return None
    attributes: dict[str, Any] = {"nearest_mode": native.rounding} if op.mode == "nearest" else {}
    if op.mode == "cubic":
        attributes = {"cubic_coeff_a": op.cubic_a, "exclude_outside": int(op.exclude_outside)}
    return _emit(x, sizes, mode=op.mode, coordinate_transformation_mode=native.coordinates, **attributes)


@writes(ScaleAndTranslate, "Resize")
def write_filtered_resize(op: ScaleAndTranslate, x: Value, sizes: Value, scales: Value, shifts: Value) -> Value | None:
    mode = {"triangle": "linear", "keyscubic": "cubic"}.get(op.kernel)
    if mode is None or x.rank != 4 or op.axes != (2, 3) or not op.antialias or target().opset < 18:
        return None
    ratios = ops.cast(sizes, FLOAT32) / ops.cast(ops.vector(ops.dims(x)[2:]), FLOAT32)
    is_plain = ops.AllOf()(ops.Equal()(ratios, ops.cast(scales, FLOAT32)) & ops.Equal()(shifts, 0))
    if not (is_plain.is_constant and is_plain.constant):
        return None
    return _emit(x, sizes, mode=mode, antialias=1, exclude_outside=1, cubic_coeff_a=-0.5)
