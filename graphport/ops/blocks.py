"""Moving blocks of space into the batch or the channels, and back."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import mul

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, Gradients, Node, Op, Value
from graphport.ops.window import Size, as_size, sizes_of


def _sides(pairs: Value, count: int) -> list[list[Size]]:
    """The befores and the afters of a [count, 2] matrix."""
    flat = ops.reshape(ops.cast(pairs, INT64), [2 * count])
    return [[as_size(flat[2 * axis + side]) for axis in range(count)] for side in (0, 1)]


def _divided(size: Size, block: Size) -> Size:
    if isinstance(block, int) and (block < 1 or (isinstance(size, int) and size % block)):
        raise GraphportError(f"a size of {size} does not divide into blocks of {block}")
    return size // block


def _interleaved(first: Sequence[Size], second: Sequence[Size]) -> list[Size]:
    return [item for pair in zip(first, second) for item in pair]


def _batch_perm(count: int) -> list[int]:
    """From [batch, size, block, size, block, ..., rest] to [*block, batch, *sizes, rest]."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]


def space_to_batch(x: Value, block: Sequence[Size], pads: Value) -> Value:
    count = len(block)
    before, after = (side + [0] * (x.rank - count - 1) for side in _sides(pads, count))
    x = ops.pad(x, before, after)
    batch, *sizes = sizes_of(x)
    outer, rest = [_divided(*pair) for pair in zip(sizes, block)], sizes[count:]
    blocks = ops.reshape(x, [batch, *_interleaved(outer, block), prod(rest)])
    return ops.reshape(ops.transpose(blocks, _batch_perm(count)), [batch * prod(block), *outer, *rest])


def batch_to_space(x: Value, block: Sequence[Size], crops: Value) -> Value:
    count, (batch, *sizes) = len(block), sizes_of(x)
    batch, outer, rest = _divided(batch, prod(block)), sizes[:count], sizes[count:]
    blocks = ops.transpose(ops.reshape(x, [*block, batch, *outer, prod(rest)]), ops.inverse(_batch_perm(count)))
    whole, (before, after) = [size * factor for size, factor in zip(outer, block)], _sides(crops, count)
    stops = [size - crop for size, crop in zip(whole, after)]
    return ops.slice_axes(ops.reshape(blocks, [batch, *whole, *rest]), before, stops, range(1, count + 1))


class SpaceToBatch(Op):
    """Pads the axes after the batch, then makes an image of the elements at each offset within `block`.

    The second input has a row (before, after) for each entry of `block`. Further axes are left alone.
    """

    block: tuple[int, ...]

    def expand(self, x: Value, pads: Value) -> Value:
        return space_to_batch(x, self.block, pads)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [BatchToSpace(block=self.block)(grad, node.inputs[1])]


class BatchToSpace(Op):
    """The opposite of SpaceToBatch. The second input says how much to crop."""

    block: tuple[int, ...]

    def expand(self, x: Value, crops: Value) -> Value:
        return batch_to_space(x, self.block, crops)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [SpaceToBatch(block=self.block)(grad, node.inputs[1])]


def spaced(x: Value, strides: Sequence[int]) -> Value:
    """A channels-first `x` with `stride - 1` zeros after each element of each spatial axis."""
    if max(strides) == 1:
        return x
    batch, channels, *sizes = sizes_of(x)
    images = ops.pad(ops.channels_last(x), [], [batch * (prod(strides) - 1), *[0] * (x.rank - 1)])
    images = BatchToSpace(block=tuple(strides))(images, ops.full([len(strides), 2], 0))
    return ops.channels_first(ops.reshape(images, [batch, *map(mul, sizes, strides), channels]))


class DepthBlocks(Op, abstract=True):
    """On [batch, channels, height, width]. The deep side's channels run over (row, column, channel) of a square.

    With `channel_major`, they run over (channel, row, column).
    """

    block: int
    channel_major: bool = False

    @property
    def perm(self) -> tuple[int, ...]:
        """From [batch, channels, height, row, width, column] to the deep side's order."""
        return (0, 1, 3, 5, 2, 4) if self.channel_major else (0, 3, 5, 1, 2, 4)


class SpaceToDepth(DepthBlocks):
    def expand(self, x: Value) -> Value:
        batch, channels, *sizes = (as_size(ops.dim(x, axis)) for axis in range(4))
        sizes = [_divided(size, self.block) for size in sizes]
        blocks = ops.reshape(x, [batch, channels, *_interleaved(sizes, [self.block] * 2)])
        return ops.reshape(ops.transpose(blocks, self.perm), [batch, channels * self.block**2, *sizes])

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [DepthToSpace(**self.settings)(grad)]


class DepthToSpace(DepthBlocks):
    def expand(self, x: Value) -> Value:
        batch, channels, *sizes = (as_size(ops.dim(x, axis)) for axis in range(4))
        shallow = [batch, _divided(channels, self.block**2), *_interleaved(sizes, [self.block] * 2)]
        blocks = ops.transpose(ops.reshape(x, [shallow[axis] for axis in self.perm]), ops.inverse(self.perm))
        return ops.reshape(blocks, [*shallow[:2], *[size * self.block for size in sizes]])

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [SpaceToDepth(**self.settings)(grad)]
