"""Interpolation kernels: the weight of an element, by its distance from the point that is read."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import pi

from graphport import ops
from graphport.ir import Value


def triangle(distance: Value) -> Value:
    return ops.Maximum()(1 - distance, 0)


def cubic(distance: Value, a: float) -> Value:
    """Keys' family, in which `a` is the slope at distance 1."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return _two_pieces(distance, near, a * (distance - 1) * (distance - 2) * (distance - 2))


def _mitchell(distance: Value) -> Value:
    near = (7 / 6 * distance - 2) * distance * distance + 8 / 9
    return _two_pieces(distance, near, (distance - 2) * (distance - 2) * (4 / 9 - 7 / 18 * distance))


def _two_pieces(distance: Value, near: Value, far: Value) -> Value:
    return ops.Where()(distance < 1, near, ops.Where()(distance < 2, far, 0))


def _lanczos(distance: Value, radius: int) -> Value:
    angle = pi * distance
    wave = radius * ops.Sin()(angle) * ops.Sin()(angle / radius) / (angle * angle)
    return ops.Where()(distance > radius, 0, ops.Where()(distance <= 1e-3, 1, wave))


def _gaussian(distance: Value) -> Value:
    return ops.Where()(distance < 1.5, ops.Exp()(-2 * distance * distance), 0)


def _box(distance: Value) -> Value:
    return (1 - ops.Sign()(distance - 0.5)) / 2


# Each with the distance beyond which it is zero.
KERNELS: dict[str, tuple[Callable[[Value], Value], float]] = {
    "box": (_box, 1),
    "triangle": (triangle, 1),
    "gaussian": (_gaussian, 1.5),
    "keyscubic": (partial(cubic, a=-0.5), 2),
    "mitchellcubic": (_mitchell, 2),
    **{f"lanczos{radius}": (partial(_lanczos, radius=radius), radius) for radius in (1, 3, 5)},
}


def round_half_up(x: Value) -> Value:
    """Without adding a half first, which would itself round."""
    low = ops.Floor()(x)
    return low + ops.cast(x - low >= 0.5, x.dtype)


def round_half_away(x: Value) -> Value:
    return ops.Sign()(x) * round_half_up(abs(x))
