"""Drawing boxes on images, and choosing a crop around them. A box is y, x, y, x, as fractions of the image."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT64, Op, Results, TensorType, Value, constant
from graphport.ops.random import RandomUniform


class DrawBoxes(Op):
    """Outlines boxes [batch, n, 4] on channels-last images, in the colours [m, at least channels] by turns."""

    def infer(self, images: Value, boxes: Value, colours: Value) -> TensorType:
        return TensorType(images.dtype, images.shape)

    def expand(self, images: Value, boxes: Value, colours: Value) -> Value:
        _, height, width, channels = ops.dims(images)
        last = ops.cast(ops.vector([height, width] * 2) - 1, FLOAT32)
        corners = ops.cast(ops.cast(boxes, FLOAT32) * last, INT64)
        y, x = ops.arange(height)[:, None, None], ops.arange(width)[:, None]
        colours = ops.cast(colours[:, :channels], images.dtype)

        def draw(index: Value, canvas: Value) -> Value:
            top, left, bottom, right = ops.unstack(ops.Gather(axis=1)(corners, index)[..., None, None, None], 4, 1)
            covered = ((y >= top) & (y <= bottom)) & ((x >= left) & (x <= right))
            interior = ((y > top) & (y < bottom)) & ((x > left) & (x < right))
            painted = ops.Where()(covered & ~interior, ops.Gather()(colours, index % ops.dim(colours, 0)), canvas)
            return ops.reshape_like(painted, canvas)

        return ops.repeat(ops.dim(boxes, 1), draw, [images])[0]


class RandomCropWindow(Op):
    """The first of some random windows that covers enough of any box, or else the whole image.

    Inputs: the image's height and width, boxes [n, 4], and the fraction to cover. Without boxes, the image is the box.
    Outputs: the window's corner and its size, in pixels.
    """

    aspect_ratios: tuple[float, ...]  # the least and most width / height
    areas: tuple[float, ...]  # the least and most, as fractions of the image
    attempts: int = 100
    seeds: tuple[int, ...] = ()
    is_random = True
    is_differentiable = False

    def expand(self, size: Value, boxes: Value, coverage: Value) -> Results:
        extent = ops.cast(size, FLOAT32)
        draws = RandomUniform(seeds=self.seeds)([self.attempts, 4])
        sides, fits = self._sides(extent[0], extent[1], draws[:, 0], draws[:, 1])
        corners = ops.Floor()(draws[:, 2:] * (extent - sides))
        boxes = ops.concat([boxes, constant([[0, 0, 1, 1]], FLOAT32)], 0)[: ops.Maximum()(ops.dim(boxes, 0), 1)]
        low, high = ops.Floor()(boxes[:, :2] * extent), ops.Floor()(boxes[:, 2:] * extent)
        shared = ops.Minimum()(high, (corners + sides)[:, None]) - ops.Maximum()(low, corners[:, None])
        area = ops.Prod(axes=(-1,))
        covers = (area(high - low) >= 1) & (area(ops.Maximum()(shared, 0)) / area(high - low) >= coverage)
        is_good = ops.concat([fits & ops.AnyOf(axes=(1,))(covers), constant([True])], 0)
        first = ops.ArgMax()(ops.cast(is_good, FLOAT32))
        choices = (ops.concat([corners, constant([[0, 0]], FLOAT32)], 0), ops.concat([sides, extent[None]], 0))
        return [ops.cast(ops.Gather()(rows, first), INT64) for rows in choices]

    def _sides(self, height: Value, width: Value, shape_draw: Value, size_draw: Value) -> tuple[Value, Value]:
        """A height and width per attempt, and whether they are within all limits."""
        rounded, (narrowest, widest) = ops.Round(), self.aspect_ratios
        ratio = narrowest + shape_draw * (widest - narrowest)
        least, most = (fraction * width * height for fraction in self.areas)
        tallest = ops.Minimum()(rounded(ops.Sqrt()(most / ratio)), height)
        tallest = ops.Minimum()(tallest, ops.Ceil()((width + 0.5) / ratio) - 1)
        shortest = ops.Minimum()(rounded(ops.Sqrt()(least / ratio)), tallest)
        rows = shortest + ops.Floor()(size_draw * (tallest - shortest + 1))
        rows = rows + ops.cast(rows * rounded(rows * ratio) < least, FLOAT32)
        rows = rows - ops.cast(rows * rounded(rows * ratio) > most, FLOAT32)
        columns = rounded(rows * ratio)
        area = rows * columns
        fits = (area >= least) & (area <= most) & (rows <= height) & (columns <= width) & (rows > 0) & (columns > 0)
        return ops.stack([rows, columns], 1), fits
