"""Reading images at computed points: grids, projective transforms, and crops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from graphport import ops
from graphport.ir import FLOAT32, INT64, Gradients, Node, Op, TensorType, Value, is_float
from graphport.ops import kernels
from graphport.ops.norm import widened
from graphport.ops.quantization import StraightThrough


class Tap(NamedTuple):
    """One of the elements on an axis that each point is made of. Positions are whole floats."""

    position: Value
    weight: Value | None = None


def linear_taps(at: Value) -> list[Tap]:
    low = ops.Floor()(at)
    return [Tap(low, low + 1 - at), Tap(low + 1, at - low)]


def read_points(
    images: Value,
    image: Value,
    taps: Sequence[Sequence[Tap]],
    fill: Any = None,
    combine: type[Op] = ops.Add,
) -> Value:
    """Interpolates channels-last `images`, given the index of each point's image and its taps on each spatial axis.

    These broadcast against each other, and the channels come after them. Beyond the edge lies `fill`, or else the edge.
    """
    *sizes, channels = ops.dims(images)
    pixels = ops.reshape(images, [reduce(ops.Mul(), sizes), channels])

    def along(axis: int, row: Value, is_inside: Value | None) -> Value:
        if axis == len(taps):
            found = ops.Gather()(pixels, row)
            return found if is_inside is None else ops.Where()(is_inside[..., None], found, fill)
        terms, size = [], sizes[axis + 1]
        for position, weight in taps[axis]:
            last = ops.cast(size - 1, position.dtype)
            clamped = ops.Where()(position > 0, ops.Minimum()(position, last), 0)  # NaN too becomes an index
            inside = None if fill is None else ops.Equal()(clamped, position)
            inside = inside if is_inside is None else is_inside & inside
            term = along(axis + 1, row * size + ops.cast(clamped, INT64), inside)
            terms.append(term if weight is None else ops.cast(weight, term.dtype)[..., None] * term)
        return reduce(combine(), terms)

    return along(0, image, None)


def _image_numbers(images: Value, rank: int) -> Value:
    return ops.expand_dims(ops.arange(ops.dim(images, 0)), *range(1, rank + 1))


def _inexact(x: Value) -> Value:
    return widened(x) if is_float(x.dtype) else ops.cast(x, FLOAT32)


class GridSample(Op):
    """Reads `x` [batch, channels, *sizes] at the points of a grid [batch, *new sizes, spatial axes].

    A point lists its coordinates from the last axis to the first, each running from -1 to 1.
    """

    mode: str = "linear"  # or nearest, cubic
    padding: str = "zeros"  # or border, reflection
    align_corners: bool = False  # -1 and 1 are the centres of the outer elements, not their edges

    def infer(self, x: Value, grid: Value) -> TensorType:
        return TensorType(x.dtype, (*x.shape[:2], *grid.shape[1:-1]))

    def expand(self, x: Value, grid: Value) -> Value:
        grid = widened(grid)
        taps = [self._taps(grid[..., -1 - i], ops.cast(size, grid.dtype)) for i, size in enumerate(ops.dims(x)[2:])]
        images = ops.channels_last(x if self.mode == "nearest" else _inexact(x))
        fill = ops.zero(images.dtype) if self.padding == "zeros" else None
        return ops.channels_first(ops.cast(read_points(images, _image_numbers(x, len(taps)), taps, fill), x.dtype))

    def _taps(self, point: Value, size: Value) -> list[Tap]:
        at = (point + 1) / 2 * (size - 1) if self.align_corners else ((point + 1) * size - 1) / 2
        if self.mode == "nearest":
            taps = [Tap(ops.Round()(at))]
        elif self.mode == "linear":
            taps = linear_taps(at)
        else:
            window = [ops.Floor()(at) + offset for offset in range(-1, 3)]
            taps = [Tap(position, kernels.cubic(abs(position - at), -0.75)) for position in window]
        if self.padding != "reflection":
            return taps
        period = ops.Maximum()(2 * size - 2, 1) if self.align_corners else 2 * size
        mirror = period if self.align_corners else period - 1
        folded = [tap.position - ops.Floor()(tap.position / period) * period for tap in taps]
        return [Tap(ops.Minimum()(position, mirror - position), tap.weight) for position, tap in zip(folded, taps)]


class ProjectiveTransform(Op):
    """Inputs: channels-last images, transforms [1 or batch, 8], the new height and width, and a scalar to fill with.

    A transform is a 3 by 3 matrix without its last 1. It maps a new pixel's (x, y, 1) to the point that is read.
    """

    mode: str = "bilinear"  # or nearest
    fill_mode: str = "constant"  # or reflect, wrap, nearest

    def infer(self, images: Value, transforms: Value, size: Value, fill: Value) -> TensorType:
        return TensorType(images.dtype, (images.shape[0], *ops.sizes_in(size), images.shape[3]))

    def expand(self, images: Value, transforms: Value, size: Value, fill: Value) -> Value:
        t = [transforms[:, index, None, None] for index in range(8)]
        y, x = (ops.cast(ops.arange(size[axis]), transforms.dtype) for axis in range(2))
        depth = t[6] * x + t[7] * y[:, None] + 1
        is_at_infinity = ops.Equal()(depth, 0)
        taps = []
        for axis, (a, b, c) in ((1, t[3:6]), (2, t[:3])):
            at = (a * x + b * y[:, None] + c) / ops.Where()(is_at_infinity, 1, depth)
            at = self._brought_inside(at, ops.cast(ops.dim(images, axis), at.dtype))
            taps.append([Tap(kernels.round_half_away(at))] if self.mode == "nearest" else linear_taps(at))
        source = images if self.mode == "nearest" else _inexact(images)
        fill = ops.cast(ops.cast(fill, images.dtype), source.dtype)
        found = read_points(source, _image_numbers(images, 2), taps, fill)
        return ops.cast(ops.Where()(is_at_infinity[..., None], fill, found), images.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """By convention, the gradient warped back: the derivative only where the transform keeps the pixel grid."""
        images, transforms, _, fill = node.inputs
        a, b, c, d, e, f, g, h = ops.unstack(transforms, 8, 1)
        adjugate = [
            e - f * h,
            c * h - b,
            b * f - c * e,
            f * g - d,
            a - c * g,
            c * d - a * f,
            d * h - e * g,
            b * g - a * h,
        ]
        inverse = ops.stack(adjugate, 1) / (a * e - b * d)[:, None]
        return [self(grad, inverse, ops.dims(images)[1:3], ops.zeros_like(fill))]

    def _brought_inside(self, at: Value, size: Value) -> Value:
        if self.fill_mode == "constant":
            return at
        if self.fill_mode == "reflect":
            rest = at - 2 * size * ops.truncate(at / (2 * size))
            before = ops.Where()(rest < -size, rest + 2 * size, -rest - 1)
            at = ops.Where()(at < 0, before, ops.Where()(rest >= size, 2 * size - rest - 1, rest))
        elif self.fill_mode == "wrap":
            turns = ops.truncate(at / ops.Maximum()(size - 1, 1))
            at = ops.Where()(at < 0, at + size * (1 - turns), ops.Where()(at > size - 1, at - size * turns, at))
        return ops.Clip()(at, 0, size - 1)


class CropAndResize(Op):
    """Inputs: channels-last images, boxes [n, 4], the image of each box, and the height and width of the crops.

    A box is y, x, y, x as fractions of the image; its corners are the centres of the crop's corner pixels.
    In either mode the boxes get the gradient of bilinear interpolation.
    """

    mode: str = "bilinear"  # or nearest
    fill: float = 0.0

    def infer(self, images: Value, boxes: Value, owners: Value, size: Value) -> TensorType:
        return TensorType(images.dtype, (boxes.shape[0], *ops.sizes_in(size), images.shape[3]))

    def expand(self, images: Value, boxes: Value, owners: Value, size: Value) -> Value:
        linear, nearest, inside = [], [], []
        for axis in range(2):
            start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
            last, gaps = (ops.cast(count - 1, boxes.dtype) for count in (ops.dim(images, axis + 1), size[axis]))
            step = (end - start) * last / ops.Maximum()(gaps, 1)
            first = ops.Where()(gaps > 0, start * last, 0.5 * (start + end) * last)
            at = ops.expand_dims(first + ops.cast(ops.arange(size[axis]), boxes.dtype) * step, 2 - axis)
            inside.append((at >= 0) & (at <= last))
            low, high = linear_taps(at)
            linear.append([low, high._replace(position=ops.Ceil()(at))])
            nearest.append([Tap(kernels.round_half_up(at))])
        owners = owners[:, None, None]
        crops = read_points(images, owners, nearest if self.mode == "nearest" else linear)
        if self.mode == "nearest":
            crops = StraightThrough()(crops, crops + read_points(ops.StopGradient()(images), owners, linear))
        return ops.Where()((inside[0] & inside[1])[..., None], crops, self.fill)
