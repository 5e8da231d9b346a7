"""Quantization that is imitated in floats."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import FLOAT64, Value, constant
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.bitwise import power_of_two
from graphport.ops.quantization import FakeQuantize, StraightThrough, symmetric_step

_ARGS, _VARS, _PER_CHANNEL = (f"FakeQuantWithMinMax{form}" for form in ("Args", "Vars", "VarsPerChannel"))


@reads(_ARGS, _VARS, _PER_CHANNEL, op=FakeQuantize)
def read_fake_quant(node: SourceNode, x: Value, *bounds: Value) -> Value:
    op = FakeQuantize(num_bits=node["num_bits"], narrow_range=node["narrow_range"], divides=node.kind == _VARS)
    if not bounds:
        return op(x, node["min"], node["max"])
    return op(x, *[ops.reshape(bound, [] if node.kind == _VARS else [-1]) for bound in bounds])


@writes(FakeQuantize, _ARGS, _VARS, _PER_CHANNEL)
def write_fake_quantize(op: FakeQuantize, x: Value, low: Value, high: Value) -> Value | None:
    attributes: dict[str, Any] = {"num_bits": op.num_bits, "narrow_range": op.narrow_range}
    if low.rank == high.rank == 0 and op.divides:
        return emit(_VARS, x, low, high, **attributes)
    if low.rank == high.rank == 0 and low.is_constant and high.is_constant and low.constant < high.constant:
        return emit(_ARGS, x, min=low.constant.item(), max=high.constant.item(), **attributes)
    if x.rank and low.shape == high.shape == x.shape[-1:] and not op.divides:
        return emit(_PER_CHANNEL, x, low, high, **attributes)
    return None


@reads("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4", op=StraightThrough)
def read_quantize_and_dequantize(
    node: SourceNode, x: Value, low: Value, high: Value, bits: Value | None = None
) -> Value:
    axis, is_given = node["axis"], node["range_given"]
    others = None if axis == -1 else tuple(other for other in range(x.rank) if other != axis)
    if others is not None and (is_given or node.kind.endswith("V4")):
        low, high = (ops.reshape(bound, [-1] + [1] * (x.rank - 1 - axis)) for bound in (low, high))
    stand_in = ops.Where()((x >= low) & (x <= high), x, 0) if node.kind.endswith("V4") else x
    if not is_given:
        low, high = (kind(axes=others, keep_dims=others is not None)(x) for kind in (ops.Min, ops.Max))

    levels = power_of_two(constant(node["num_bits"], FLOAT64) if bits is None else ops.cast(bits, FLOAT64))
    first, last = (
        (node["narrow_range"] - levels / 2, levels / 2 - 1) if node["signed_input"] else (levels * 0, levels - 1)
    )
    step, inverse, low, high = symmetric_step(low, high, ops.cast(first, x.dtype), ops.cast(last, x.dtype))
    scaled = (ops.Maximum()(ops.Minimum()(x, high), low) if is_given else x) * inverse
    level = ops.Floor()(scaled + 0.5) if node.get("round_mode") == "HALF_UP" else ops.Round()(scaled)
    return StraightThrough()(level * step, stand_in)
