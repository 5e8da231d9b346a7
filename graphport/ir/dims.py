"""Dimensions: integers, or symbols for sizes that only a run reveals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count, zip_longest
from typing import TypeAlias

from graphport.errors import GraphportError

_serial_numbers = count()
_ONLY_INTEGERS = frozenset([int])
_MOST_BROADCAST_MEMBERS = 8

# One unknown size, or the broadcast of several: the sorted serial numbers of its members.
_Factor: TypeAlias = tuple[int, ...]


class Symbol:
    """An unknown size. Equal symbols are equal at run time; unequal ones may be.

    A symbol is an integer times a product of unknowns, which is just enough algebra to follow a Reshape.
    `label` is only for show: models give one name, such as "?", to sizes that differ.
    """

    __slots__ = ("factors", "label", "scale")

    def __init__(self, label: str | None = None, scale: int = 1, factors: tuple[_Factor, ...] = ()) -> None:
        self.label, self.scale = label, scale
        self.factors = factors or ((next(_serial_numbers),),)

    def __eq__(self, other: object) -> bool:
        return type(other) is Symbol and self.factors == other.factors and self.scale == other.scale

    def __hash__(self) -> int:
        return hash(self.factors)

    def __repr__(self) -> str:
        return self.label or "?"


# Inference may say None for "unknown"; the builder then puts a new symbol in its place.
Dim: TypeAlias = int | Symbol | None
Shape: TypeAlias = tuple[Dim, ...]


def is_static(dims: Iterable[Dim] | None) -> bool:
    return dims is not None and _ONLY_INTEGERS.issuperset(map(type, dims))


def multiply_dims(dims: Iterable[Dim]) -> Dim:
    scale, known = 1, True
    symbols: list[Symbol] = []
    for dim in dims:
        if isinstance(dim, Symbol):
            symbols.append(dim)
            scale *= dim.scale
        elif dim is None:
            known = False
        else:
            scale *= int(dim)
    if scale == 0 or (known and not symbols):
        return scale
    if not known or scale < 0:
        return None
    if len(symbols) == 1 and scale == symbols[0].scale:
        return symbols[0]
    return Symbol(None, scale, tuple(sorted(factor for symbol in symbols for factor in symbol.factors)))


def divide_dims(total: Dim, part: Dim) -> Dim:
    """The exact quotient, or None when it cannot be told."""
    if total is None or part is None or part == 0:
        return None
    scale, factors = (total.scale, list(total.factors)) if isinstance(total, Symbol) else (total, [])
    divisor, cancelled = (part.scale, part.factors) if isinstance(part, Symbol) else (part, ())
    for factor in cancelled:
        if factor not in factors:
            return None
        factors.remove(factor)
    if scale % divisor or divisor < 0:
        return None
    return Symbol(None, scale // divisor, tuple(factors)) if factors else scale // divisor


def merge_dims(first: Dim, second: Dim) -> Dim:
    """The better known of two dimensions that must be equal."""
    if type(first) is int and type(second) is int and first != second:
        raise GraphportError(f"sizes {first} and {second} must be equal")
    return second if first is None or type(second) is int else first


def _broadcast_dims(first: Dim, second: Dim) -> Dim:
    if first == second or second == 1:
        return first
    if first == 1:
        return second
    if isinstance(first, Symbol) and isinstance(second, Symbol):
        if first.scale == second.scale == len(first.factors) == len(second.factors) == 1:
            members = tuple(sorted({*first.factors[0], *second.factors[0]}))
            return Symbol(None, 1, (members,)) if len(members) <= _MOST_BROADCAST_MEMBERS else None
        return None
    return merge_dims(first, second) if type(first) is int or type(second) is int else None


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            try:
                pairs = zip_longest(reversed(result), reversed(shape), fillvalue=1)
                result = tuple([_broadcast_dims(first, second) for first, second in pairs][::-1])
            except GraphportError:
                raise GraphportError(f"shapes {list(result)} and {list(shape)} do not broadcast") from None
    return result


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise GraphportError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """Sorted, non-negative and without repeats."""
    return tuple(sorted({normalize_axis(axis, rank) for axis in axes}))
