"""What TensorFlow's convolutions and pools share: data formats and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import Value
from graphport.mappings import SourceNode

Item = TypeVar("Item")


class Layout:
    """A node's data format, for tensors with `rank` spatial axes."""

    def __init__(self, node: SourceNode, rank: int) -> None:
        name = node.get("data_format", "NHWC")
        if name not in ("NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW", "CHANNELS_FIRST"):
            raise UnsupportedError(f"the data format {name} is not supported")
        self.node, self.rank = node, rank
        self.is_last = name in ("NHWC", "NDHWC", "CHANNELS_LAST")
        self.perm = (0, rank + 1, *range(1, rank + 1)) if self.is_last else tuple(range(rank + 2))

    def enter(self, x: Value) -> Value:
        """`x` with its channels first, and with a known rank."""
        if not (x.has_rank or self.is_last):
            return ops.reshape(x, [ops.dim(x, axis) for axis in self.perm])
        return ops.transpose(x, self.perm)

    def leave(self, y: Value) -> Value:
        return ops.transpose(y, ops.inverse(self.perm))

    def ordered(self, items: Sequence[Item]) -> list[Item]:
        """One item for each axis, with that of the channels second."""
        if len(items) != len(self.perm):
            raise GraphportError(f"expected {len(self.perm)} entries, not {list(items)}")
        return [items[axis] for axis in self.perm]

    def spatial(self, items: Sequence[int], neutral: int = 1) -> list[int]:
        batch, channels, *rest = self.ordered(items)
        if batch != neutral or channels != neutral:
            raise UnsupportedError(f"{list(items)} must be {neutral} for the batch and the channels")
        return rest

    def padding(self) -> dict[str, Any]:
        """As properties of a windowed op."""
        kind, pads = self.node["padding"], self.node.get("explicit_paddings")
        if kind == "EXPLICIT":
            return {"pads": self.spatial(pads[::2], 0) + self.spatial(pads[1::2], 0)}
        return {"auto_pad": "SAME_UPPER" if kind == "SAME" else ""}

    def window(self, dilations: str = "dilations") -> dict[str, Any]:
        """Strides, dilations and padding, as properties."""
        rates = self.node.get(dilations) or [1] * len(self.perm)
        return {"strides": self.spatial(self.node["strides"]), "dilations": self.spatial(rates), **self.padding()}
