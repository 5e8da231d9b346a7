"""Pooling regions of interest of channels-first images. A region is x, y, x, y, times `scale`."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Op, TensorType, Value
from graphport.ops.kernels import round_half_away
from graphport.ops.norm import widened
from graphport.ops.warps import Tap, linear_taps, read_points


class RegionPool(Op, abstract=True):
    """Inputs: images, regions [n, 4], and the image of each region. Each gives `bins` rows and columns."""

    bins: tuple[int, ...]
    scale: float = 1.0

    def pool(self, images: Value, image: Value, corners: Value) -> Value:
        """One region, channels last. The corners are [2, 2], each y and x, already scaled."""
        raise NotImplementedError

    def infer(self, x: Value, regions: Value, owners: Value) -> TensorType:
        return TensorType(x.dtype, (regions.shape[0], x.shape[1], *self.bins))

    def expand(self, x: Value, regions: Value, owners: Value) -> Value:
        """A loop, because regions differ in how many elements they read."""
        images, count = ops.channels_last(widened(x)), ops.dim(regions, 0)
        corners = ops.reverse(ops.reshape(ops.StopGradient()(widened(regions)) * self.scale, [count, 2, 2]), 2)
        shape = [*self.bins, ops.dim(x, 1)]

        def step(index: Value) -> Value:
            return ops.reshape(self.pool(images, ops.Gather()(owners, index), ops.Gather()(corners, index)), shape)

        return ops.cast(ops.channels_first(ops.reshape(ops.repeat(count, step)[0], [count, *shape])), x.dtype)


def _on_axis(points: Value, axis: int) -> Value:
    """[bins, points of a bin] of one axis, to broadcast to [rows, their points, columns, their points]."""
    return ops.expand_dims(points, *((0, 1) if axis else (2, 3)))


def _count(stop: int | Value, like: Value) -> Value:
    return ops.cast(ops.arange(ops.cast(stop, INT64) if isinstance(stop, Value) else stop), like.dtype)


class RoiAlign(RegionPool):
    """Interpolates `samples` points per bin and axis, or with 0 about one per element, and takes their mean.

    With `takes_max`, it takes the largest of the weighted elements that would have been summed.
    """

    samples: int = 0
    takes_max: bool = False
    half_pixel: bool = True  # otherwise the corners are not moved by half an element, and a region spans at least one

    def pool(self, images: Value, image: Value, corners: Value) -> Value:
        corners = corners - 0.5 if self.half_pixel else corners
        taps, valid = [], []
        for axis, bins in enumerate(self.bins):
            start, length = corners[0, axis], corners[1, axis] - corners[0, axis]
            width = (length if self.half_pixel else ops.Maximum()(length, 1)) / bins
            wanted = ops.full([], self.samples, width.dtype) if self.samples else ops.Ceil()(width)
            samples, size = ops.Maximum()(wanted, 1), ops.cast(ops.dim(images, axis + 1), width.dtype)
            at = (start + _count(bins, width) * width)[:, None] + (_count(samples, width) + 0.5) * width / samples
            at = _on_axis(at, axis)
            valid.append((at >= -1) & (at <= size) & (wanted > 0))
            taps.append(linear_taps(ops.Clip()(at, 0, size - 1)))
        points = read_points(images, image, taps, combine=ops.Maximum if self.takes_max else ops.Add)
        points = ops.Where()((valid[0] & valid[1])[..., None], points, 0)
        return (ops.Max if self.takes_max else ops.Mean)(axes=(1, 3))(points)


class MaxRoiPool(RegionPool):
    """The largest element of each bin, with all borders on whole elements. An empty bin gives 0."""

    def pool(self, images: Value, image: Value, corners: Value) -> Value:
        corners = round_half_away(corners)
        taps, filled = [], []
        for axis, bins in enumerate(self.bins):
            start, size = corners[0, axis], ops.cast(ops.dim(images, axis + 1), corners.dtype)
            borders = _count(bins + 1, start) * (ops.Maximum()(corners[1, axis] - start + 1, 1) / bins)
            low = ops.Clip()(ops.Floor()(borders[:-1]) + start, 0, size)[:, None]
            high = ops.Clip()(ops.Ceil()(borders[1:]) + start, 0, size)[:, None]
            window = low + _count(ops.Maximum()(ops.Max()(high - low), 1), low)
            taps.append([Tap(_on_axis(ops.Minimum()(window, high - 1), axis))])
            filled.append(_on_axis(high > low, axis))
        return ops.Max(axes=(1, 3))(
            ops.Where()((filled[0] & filled[1])[..., None], read_points(images, image, taps), 0)
        )
