"""Integer sums, products and powers that wrap exactly. ONNX Runtime works its own out in float64, and saturates."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from graphport import ops
from graphport.ir import INT32, INT64, Value, is_integer
from graphport.mappings import target

_PICKING = ("Cast", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze")


def needs_exact_form(x: Value) -> bool:
    """Sizes are small, and an ONNX source is meant to give what the runtime's own kernels give."""
    return is_integer(x.dtype) and target().source != "onnx" and not _holds_sizes(x)


def _made_by(x: Value) -> str:
    return str(getattr(x.op, "kind", ""))


def _holds_sizes(x: Value) -> bool:
    while not x.tensor_type.content and x.node and _made_by(x) in _PICKING:
        x = x.node.inputs[0]
    return bool(x.tensor_type.content) or _made_by(x) == "Shape"


def exact_sum(x: Value, add_up: Callable[[Value], Value]) -> Value:
    """Sums of 32-bit numbers stay within the 53 bits of a float64, so wider ones are added in halves."""
    wide = ops.cast(x, INT64)
    narrowest = x.node.inputs[0] if x.node and _made_by(x) == "Cast" and x.node.inputs[0].dtype.kind in "biu" else x
    if min(x.dtype.itemsize, narrowest.dtype.itemsize) < INT64.itemsize:
        return ops.cast(add_up(wide), x.dtype)
    low = ops.cast(ops.cast(wide, INT32), INT64)
    return ops.cast(add_up((wide - low) / 2**32) * 2**32 + add_up(low), x.dtype)


def exact_product(op: ops.Reduction, x: Value, axes: Value | None) -> Value:
    """With the reduced axes kept, or as one element if all are reduced."""
    if axes is None and op.axes is None:
        return _product_along(ops.reshape(x, [-1]), 0)
    if axes is None:
        for axis in op.resolved_axes(x.rank):
            x = _product_along(x, axis)
        return x
    is_reduced = ops.axis_mask(axes, x.rank)
    for axis in range(x.rank):
        (x,) = ops.cond(is_reduced[axis], partial(_product_along, x, axis), partial(ops.Identity(), x))
    return x


def _product_along(x: Value, axis: int) -> Value:
    ones = ops.full([1 if index == axis else size for index, size in enumerate(ops.dims(x))], 1, x.dtype)
    return ops.repeat(ops.dim(x, axis), lambda step, total: total * ops.Gather(axis=axis)(x, [step]), [ones])[0]


def exact_power(base: Value, exponent: Value) -> Value:
    """By repeated squaring."""
    if exponent.is_constant and exponent.rank == 0 and (count := int(exponent.constant)) > 0:
        power = base
        for bit in f"{count:b}"[1:]:
            power = power * power * base if bit == "1" else power * power
        return power

    def square(step: Value, power: Value, factor: Value, rest: Value) -> list[Value]:
        return [ops.AnyOf()(rest > 1), ops.Where()(rest % 2 > 0, power * factor, power), factor * factor, rest / 2]

    return ops.loop(square, [ops.ones_like(base + exponent), base, exponent])[0]
