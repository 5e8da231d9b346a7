"""Colour spaces and adjustments. The last axis holds the channels, and a hue runs from 0 to 1."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import Op, TensorType, Value
from graphport.ops.norm import widened


def _hue_and_extremes(rgb: Value) -> tuple[Value, Value, Value]:
    """The hue, the largest channel, and its lead over the smallest; each keeps the last axis."""
    red, green, blue = ops.split(rgb, 3, -1)
    top = ops.Maximum()(ops.Maximum()(red, green), blue)
    spread = top - ops.Minimum()(ops.Minimum()(red, green), blue)
    unit = 1 / (6 * ops.Where()(spread > 0, spread, 1))
    others = ops.Where()(ops.Equal()(green, top), unit * (blue - red) + 1 / 3, unit * (red - green) + 2 / 3)
    hue = ops.Where()(spread > 0, ops.Where()(ops.Equal()(red, top), unit * (green - blue), others), 0)
    return ops.Where()(hue < 0, hue + 1, hue), top, spread


def _saturation(top: Value, spread: Value) -> Value:
    return ops.Where()(top > 0, spread / ops.Where()(top > 0, top, 1), 0)


def _coloured(hue: Value, top: Value, spread: Value) -> Value:
    """The opposite of `_hue_and_extremes`."""
    sixths = hue * 6
    pure = ops.concat([abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)], -1)
    return top - spread * (1 - ops.Clip()(pure, 0, 1))


class ColourOp(Op, abstract=True):
    """Inputs: images, and perhaps a scalar."""

    def recolour(self, *images_and_amount: Any, **_: Any) -> Value:
        raise NotImplementedError

    def infer(self, images: Value, *amount: Value) -> TensorType:
        return TensorType(images.dtype, images.tensor_type.shape)

    def expand(self, images: Value, *amount: Value) -> Value:
        wide = widened(images)
        return ops.cast(self.recolour(wide, *[ops.cast(value, wide.dtype) for value in amount]), images.dtype)


class RgbToHsv(ColourOp):
    def recolour(self, images: Value) -> Value:
        hue, top, spread = _hue_and_extremes(images)
        return ops.concat([hue, _saturation(top, spread), top], -1)


class HsvToRgb(ColourOp):
    def recolour(self, images: Value) -> Value:
        hue, saturation, top = ops.split(images, 3, -1)
        return _coloured(hue, top, saturation * top)


class AdjustHue(ColourOp):
    """Turns the hue by the scalar."""

    def recolour(self, images: Value, turn: Value) -> Value:
        hue, top, spread = _hue_and_extremes(images)
        hue = hue + turn
        return _coloured(hue - ops.Floor()(hue), top, spread)


class AdjustSaturation(ColourOp):
    """Multiplies the saturation by the scalar, as far as it stays within 0 and 1."""

    def recolour(self, images: Value, factor: Value) -> Value:
        hue, top, spread = _hue_and_extremes(images)
        return _coloured(hue, top, top * ops.Clip()(_saturation(top, spread) * factor, 0, 1))


class AdjustContrast(ColourOp):
    """Multiplies each pixel's distance from its channel's mean by the scalar."""

    def recolour(self, images: Value, factor: Value) -> Value:
        mean = ops.Mean(axes=(-3, -2), keep_dims=True)(images)
        return (images - mean) * factor + mean
