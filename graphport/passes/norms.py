"""Recovering layer, group, instance and RMS normalization from their arithmetic.

Each comes back with a scale of one and no shift; `passes.affine` then folds the learned ones in.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphport import ops
from graphport.ir import Node, Value, constant, is_float, is_static
from graphport.ops.norm import GroupNorm, LayerNorm, RmsNorm
from graphport.passes.products import Product, as_product, number_in, shifted
from graphport.passes.rewrite import Rules, made_by

recover_norms = Rules()


class Spread(NamedTuple):
    """sqrt(variance of `x` over `axes` + epsilon). Unless `is_centered`, the mean square stands for the variance."""

    x: Value
    axes: tuple[int, ...]
    epsilon: float
    is_centered: bool


def _averaged(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    mean = made_by(value, ops.Mean)
    if not mean or not mean.op.keep_dims or len(mean.inputs) > 1 or not value.has_rank:
        return None
    return mean.inputs[0], mean.op.resolved_axes(value.rank)


def _squared(value: Value) -> Value | None:
    node = made_by(value, (ops.Square, ops.Mul, ops.Pow))
    is_square = node and (
        number_in(node.inputs[1]) == 2 if isinstance(node.op, ops.Pow) else len(set(node.inputs)) == 1
    )
    return node.inputs[0] if is_square else None


def _centered(value: Value, axes: tuple[int, ...], may_stop: bool = False) -> Value | None:
    """`x`, if `value` is `x` less its mean. Inside a variance, no gradient flows through that mean anyway."""
    if not (difference := made_by(value, ops.Sub)):
        return None
    x, mean = difference.inputs
    if may_stop and (stop := made_by(mean, ops.StopGradient)):
        mean = stop.inputs[0]
    return x if _averaged(mean) == (x, axes) else None


def _spread(value: Value) -> Spread | None:
    variance, epsilon = shifted(value)
    if epsilon is None:
        return None
    if (floor := made_by(variance, ops.Maximum)) and 0 in (bounds := [number_in(side) for side in floor.inputs]):
        variance = floor.inputs[1 - bounds.index(0)]
    correction = None
    if difference := made_by(variance, ops.Sub):  # the mean of the squares, less the square of the mean
        variance, correction = difference.inputs
    if not (found := _averaged(variance)) or (base := _squared(found[0])) is None:
        return None
    axes = found[1]
    if correction is not None and ((mean := _squared(correction)) is None or _averaged(mean) != (base, axes)):
        return None
    x = _centered(base, axes, may_stop=True)
    return Spread(base if x is None else x, axes, float(epsilon), x is not None or correction is not None)


def _take_spread(product: Product) -> tuple[Spread, Product] | None:
    """The spread that the product divides by, and the rest of the product."""
    for factor in product.factors:
        root = made_by(factor, ops.Rsqrt)
        if inverse := made_by(factor, ops.Reciprocal):
            root = made_by(inverse.inputs[0], ops.Sqrt)
        elif (power := made_by(factor, ops.Pow)) and number_in(power.inputs[1]) == -0.5:
            root = power
        if root and (spread := _spread(root.inputs[0])):
            return spread, product.without(factor)
    for divisor in product.divisors:
        if (root := made_by(divisor, ops.Sqrt)) and (spread := _spread(root.inputs[0])):
            return spread, product._replace(divisors=[other for other in product.divisors if other is not divisor])
    return None


@recover_norms.on(ops.Mul, ops.Div)
def centered_times_inverse(node: Node) -> Value | None:
    if not is_float(node.output.dtype) or not (found := _take_spread(as_product(node.output))):
        return None
    spread, rest = found
    for factor in rest.factors:
        if (_centered(factor, spread.axes) if spread.is_centered else factor) is spread.x:
            normal = _normalized(spread)
            return None if normal is None else rest.without(factor).times(normal)
    return None


@recover_norms.on(ops.Add, ops.Sub)
def scaled_plus_offset(node: Node) -> Value | None:
    """x * inverse + (bias - mean * inverse), the form of `tf.nn.batch_normalization`."""
    orders = (node.inputs, node.inputs[::-1]) if isinstance(node.op, ops.Add) else (node.inputs,)
    for scaled, offset in orders:
        if not made_by(scaled, ops.Mul) or not is_float(scaled.dtype):
            continue
        for x, inverse in (made_by(scaled, ops.Mul).inputs, made_by(scaled, ops.Mul).inputs[::-1]):
            if not made_by(inverse, (ops.Mul, ops.Div, ops.Rsqrt)) or not (found := _take_spread(as_product(inverse))):
                continue
            spread, rest = found
            for term, sign, bias in _terms(offset, 1 if isinstance(node.op, ops.Add) else -1):
                product = as_product(term, stop=inverse)
                means = [f for f in product.factors if _averaged(f) == (x, spread.axes)]
                is_offset = (
                    means
                    and product == Product(-sign, product.factors, [])
                    and product.without(means[0]).factors == [inverse]
                )
                if is_offset and spread.is_centered and spread.x is x and (normal := _normalized(spread)) is not None:
                    return rest.times(normal) if bias is None else rest.times(normal) + bias
    return None


def _terms(offset: Value, sign: int) -> list[tuple[Value, int, Value | None]]:
    """The ways to read `sign * offset` as a signed term plus a bias."""
    ways: list[tuple[Value, int, Value | None]] = [(offset, sign, None)]
    if sign == 1 and (node := made_by(offset, (ops.Add, ops.Sub))):
        first, second = node.inputs
        ways += [(second, -1, first)] if isinstance(node.op, ops.Sub) else [(first, 1, second), (second, 1, first)]
    return ways


def _neutral(x: Value, shape: Any) -> tuple[Value, Value]:
    return constant(np.ones(shape, x.dtype)), constant(np.zeros(shape, x.dtype))


def _normalized(spread: Spread) -> Value | None:
    x = spread.x
    axes = [axis for axis in spread.axes if x.shape[axis] != 1]
    if not axes or 0 in x.shape:
        return None
    reshape = made_by(x, ops.Reshape)
    source = reshape.inputs[0] if reshape and reshape.inputs[0].has_rank else None
    if spread.is_centered and (grouped := _group_norm(spread, source)) is not None:
        return grouped
    trailing: Any = x.shape[axes[0] :]
    if is_static(trailing) and all(axis in axes or x.shape[axis] == 1 for axis in range(axes[0], x.rank)):
        if source is not None and source.shape[-1:] == (prod(trailing),):
            return ops.reshape(_trailing_norm(source, source.rank - 1, spread), reshape.inputs[1])
        return _trailing_norm(x, axes[0], spread)
    if len(axes) == 1 and is_static([x.shape[axes[0]]]):
        return ops.move_axis(_trailing_norm(ops.move_axis(x, axes[0], -1), x.rank - 1, spread), -1, axes[0])
    return None


def _trailing_norm(x: Value, axis: int, spread: Spread) -> Value:
    ones, zeros = _neutral(x, x.shape[axis:])
    if spread.is_centered:
        return LayerNorm(axis=axis - x.rank, epsilon=spread.epsilon)(x, ones, zeros)
    return RmsNorm(axis=axis - x.rank, epsilon=spread.epsilon)(x, ones)


def _group_norm(spread: Spread, source: Value | None) -> Value | None:
    """Statistics over all but the batch and one more axis, which is the channels or, after a reshape, their groups."""
    x = spread.x
    kept = [axis for axis in range(x.rank) if axis not in spread.axes]
    if len(kept) != 2 or kept[0] != 0 or not isinstance(groups := x.shape[kept[1]], int):
        return None
    axis = kept[1]
    is_split = source is not None and source.rank == x.rank - 1 >= 3 and axis < source.rank
    if source is not None and is_split and _splits_axis(source, x, axis):
        return ops.reshape(_on_channels(source, axis, groups, spread.epsilon), made_by(x, ops.Reshape).inputs[1])
    is_layer_norm = x.rank == 3 and axis == 1
    return None if is_layer_norm or x.rank < 3 else _on_channels(x, axis, groups, spread.epsilon)


def _splits_axis(source: Value, x: Value, axis: int) -> bool:
    pair: Any = x.shape[axis : axis + 2]
    return is_static(pair) and source.shape == (*x.shape[:axis], prod(pair), *x.shape[axis + 2 :])


def _on_channels(x: Value, axis: int, groups: int, epsilon: float) -> Value:
    normal = GroupNorm(groups=groups, epsilon=epsilon)(ops.move_axis(x, axis, 1), *_neutral(x, x.shape[axis]))
    return ops.move_axis(normal, 1, axis)
