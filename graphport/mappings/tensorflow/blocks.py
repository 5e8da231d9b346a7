"""Moving blocks of space into the batch or the channels, and back."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import Value, constant
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, writes
from graphport.mappings.tensorflow.window import Layout, emit_channels_last, sizes_in
from graphport.ops.blocks import (
    BatchToSpace,
    DepthBlocks,
    DepthToSpace,
    SpaceToBatch,
    SpaceToDepth,
    batch_to_space,
    space_to_batch,
)


@reads("SpaceToBatch", op=SpaceToBatch)
def read_square_space_to_batch(node: SourceNode, x: Value, pads: Value) -> Value:
    return SpaceToBatch(block=(node["block_size"],) * 2)(x, pads)


@reads("BatchToSpace", op=BatchToSpace)
def read_square_batch_to_space(node: SourceNode, x: Value, crops: Value) -> Value:
    return BatchToSpace(block=(node["block_size"],) * 2)(x, crops)


@reads("SpaceToBatchND", op=SpaceToBatch)
def read_space_to_batch(node: SourceNode, x: Value, block: Value, pads: Value) -> Value:
    sizes = tuple(sizes_in(block, len(block.content)))
    return SpaceToBatch(block=sizes)(x, pads) if block.is_constant else space_to_batch(x, sizes, pads)


@reads("BatchToSpaceND", op=BatchToSpace)
def read_batch_to_space(node: SourceNode, x: Value, block: Value, crops: Value) -> Value:
    sizes = tuple(sizes_in(block, len(block.content)))
    return BatchToSpace(block=sizes)(x, crops) if block.is_constant else batch_to_space(x, sizes, crops)


@writes(SpaceToBatch, "SpaceToBatchND")
@writes(BatchToSpace, "BatchToSpaceND")
def write_batch_blocks(op: SpaceToBatch | BatchToSpace, x: Value, sides: Value) -> Value | None:
    if not 1 <= len(op.block) <= 4:  # the kernels' limit
        return None
    kind = "SpaceToBatchND" if isinstance(op, SpaceToBatch) else "BatchToSpaceND"
    return emit(kind, x, op.block, ops.cast(sides, np.int32))


@reads("SpaceToDepth", op=SpaceToDepth)
def read_space_to_depth(node: SourceNode, x: Value) -> Value:
    layout = Layout(node, 2)
    return layout.leave(SpaceToDepth(block=node["block_size"])(layout.enter(x)))


@reads("DepthToSpace", op=DepthToSpace)
def read_depth_to_space(node: SourceNode, x: Value) -> Value:
    layout = Layout(node, 2)
    return layout.leave(DepthToSpace(block=node["block_size"])(layout.enter(x)))


def _shuffle_channels(x: Value, rows: Value) -> Value:
    """Transposes the channels, seen as a matrix with this many rows."""
    channels = ops.dim(x, 1)
    order = ops.matrix_transpose(ops.reshape(ops.arange(channels), [rows, channels // rows]))
    return ops.channels_first(ops.Gather(axis=3)(ops.channels_last(x), ops.reshape(order, [-1])))


@writes(SpaceToDepth, "SpaceToDepth")
@writes(DepthToSpace, "DepthToSpace")
def write_depth_blocks(op: DepthBlocks, x: Value) -> Value:
    if op.block == 1:
        return x
    deepens = isinstance(op, SpaceToDepth)
    if not op.channel_major:
        return emit_channels_last("SpaceToDepth" if deepens else "DepthToSpace", x, block_size=op.block)
    plain, area = op.replace(channel_major=False), constant(op.block**2)
    return _shuffle_channels(plain(x), area) if deepens else plain(_shuffle_channels(x, ops.dim(x, 1) // area))
