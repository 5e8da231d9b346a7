"""Moving blocks of space into the channels, and back."""

from __future__ import annotations

from graphport.errors import GraphportError
from graphport.ir import Value
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.ops.blocks import DepthBlocks, DepthToSpace, SpaceToDepth


def _read(kind: type[DepthBlocks], node: SourceNode, x: Value) -> Value:
    if (mode := node.get("mode", "DCR")) not in ("DCR", "CRD"):
        raise GraphportError(f"its mode must be DCR or CRD, not {mode!r}")
    return kind(block=node["blocksize"], channel_major=mode == "CRD")(x)


@reads("SpaceToDepth", op=SpaceToDepth)
def read_space_to_depth(node: SourceNode, x: Value) -> Value:
    return _read(SpaceToDepth, node, x)


@reads("DepthToSpace", op=DepthToSpace)
def read_depth_to_space(node: SourceNode, x: Value) -> Value:
    return _read(DepthToSpace, node, x)


@writes(SpaceToDepth, "SpaceToDepth")
@writes(DepthToSpace, "DepthToSpace")
def write_depth_blocks(op: DepthBlocks, x: Value) -> Value | None:
    kind = "SpaceToDepth" if isinstance(op, SpaceToDepth) else "DepthToSpace"
    if kind == "SpaceToDepth" and op.channel_major and target().opset < 28:
        return None
    return emit(kind, x, blocksize=op.block, mode="CRD" if op.channel_major else None)
