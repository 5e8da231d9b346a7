"""Convolutions."""

from __future__ import annotations

from typing import Any

from graphport.ir import Shape, Value, is_static
from graphport.mappings import emit
from graphport.mappings.onnx import writes
from graphport.ops.conv import Conv, ConvTranspose
from graphport.ops.window import Windowed, pad_for


def window_attributes(op: Windowed, kernel: Shape) -> dict[str, Any]:
    """Those that are not the default."""
    return {
        "kernel_shape": kernel if is_static(kernel) else None,
        "strides": op.strides if max(op.strides) > 1 else None,
        "dilations": op.dilations if max(op.dilations) > 1 else None,
        "pads": op.pads if any(op.pads) else None,
        "auto_pad": op.auto_pad or None,
    }


def pads_natively(op: Windowed, kernel: Any) -> bool:
    """ONNX Runtime's automatic padding ignores dilations, and turns negative where a stride skips elements."""
    if not op.auto_pad:
        return True
    return max(op.dilations) == 1 and is_static(kernel) and all(k >= s for k, s in zip(kernel, op.strides))


@writes(Conv, "Conv")
def write_conv(op: Conv, x: Value, w: Value, *bias: Value) -> Value | None:
    kernel = op.shapes(x, w)[1][2:]
    if w.size == 0 or 0 in op.shapes(x, w)[0][1:]:
        return None
    if not pads_natively(op, kernel):
        return op.padded_as([])(pad_for(x, op.sweeps_of(x, w)), w, *bias)
    return emit("Conv", x, w, *bias, group=op.groups if op.groups > 1 else None, **window_attributes(op, kernel))


@writes(ConvTranspose, "ConvTranspose")
def write_conv_transpose(op: ConvTranspose, x: Value, w: Value, *bias: Value) -> Value | None:
    if w.size == 0 or x.size == 0 or any(extra >= stride for extra, stride in zip(op.output_padding, op.strides)):
        return None
    extra, group = op.output_padding if any(op.output_padding) else None, op.groups if op.groups > 1 else None
    attributes = window_attributes(op, op.shapes(x, w)[1][2:])
    return emit("ConvTranspose", x, w, *bias, group=group, output_padding=extra, **attributes)
