"""What TensorFlow's convolutions and pools share: data formats and padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import INT64, TensorType, Value, is_static
from graphport.mappings import SourceNode, emit, result_types
from graphport.ops.window import Size, Sweep, Windowed, as_size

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

    def spatial(self, items: Sequence[int], neutral: int = 1) -> tuple[int, ...]:
        batch, channels, *rest = self.ordered(items)
        if batch != neutral or channels != neutral:
            raise UnsupportedError(f"{list(items)} must be {neutral} for the batch and the channels")
        return tuple(rest)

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


def sizes_in(shape: Value, count: int) -> list[Size]:
    shape = ops.cast(shape, INT64)
    return [as_size(shape[axis]) for axis in range(count)]


def named_padding(op: Windowed, sweeps: Sequence[Sweep]) -> str | None:
    """The name of the op's padding, if it is "SAME" or "VALID"."""
    if op.auto_pad:
        return "SAME" if op.auto_pad == "SAME_UPPER" else None
    if all(s.before == 0 and s.after == 0 for s in sweeps):
        return "VALID"
    if not all(is_static([s.kernel, s.before, s.after]) and (s.stride == 1 or is_static([s.size])) for s in sweeps):
        return None
    sweeps = [s if is_static([s.size]) else s._replace(size=s.extent) for s in sweeps]
    same = op.replace(auto_pad="SAME_UPPER").sweeps([s.size for s in sweeps], [s.kernel for s in sweeps])
    return "SAME" if all((s.before, s.steps) == (t.before, t.steps) for s, t in zip(sweeps, same)) else None


def _result_channels_last() -> TensorType:
    (type,) = result_types()
    return TensorType(type.dtype, (type.shape[0], *type.shape[2:], type.shape[1]))


def emit_channels_last(kind: str, x: Value, **attributes: Any) -> Value:
    """A node in TensorFlow's layout for the channels-first op that is being written."""
    images = ops.transpose(x, (0, 2, 3, 1))
    return ops.channels_first(emit(kind, images, out=_result_channels_last(), **attributes))


def emit_windowed(
    kind: str, op: Windowed, inputs: Callable[[Value], list[Value]], x: Value, *bias: Value, **attributes: Any
) -> Value:
    """Likewise, with strides. `inputs` gives the node's inputs from `x`, in which a line is an image of one row."""
    type, strides = _result_channels_last(), op.strides
    x, is_line = ops.transpose(x, (0, *range(2, len(strides) + 2), 1)), len(strides) == 1
    if is_line:
        shape: Any = type.shape
        x, type, strides = ops.expand_dims(x, 1), type._replace(shape=(shape[0], 1, *shape[1:])), strides * 2
    y = emit(kind, *inputs(x), out=type, strides=(1, *strides, 1), **attributes)
    if bias:
        y = emit("BiasAdd", y, *bias, out=type)
    return ops.channels_first(ops.squeeze(y, 1) if is_line else y)
