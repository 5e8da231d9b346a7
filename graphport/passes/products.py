"""Reading a tree of multiplications as a list of factors, whatever order they were written in."""

from __future__ import annotations

from math import isclose
from typing import Any, NamedTuple

from graphport import ops
from graphport.ir import Value, is_float
from graphport.passes.rewrite import made_by, scalar_of

_MOST_FACTORS = 6


class Product(NamedTuple):
    scale: float
    factors: list[Value]
    divisors: list[Value]

    def without(self, *factors: Value) -> Product:
        rest = list(self.factors)
        for factor in factors:
            rest.remove(factor)
        return self._replace(factors=rest)

    def times(self, x: Value, scale: float = 1.0) -> Value:
        """`x` times `scale` times this product."""
        for factor in self.factors:
            x = x * factor
        for divisor in self.divisors:
            x = x / divisor
        return x if is_near(self.scale * scale, 1, 2e-7) else x * (self.scale * scale)


def is_near(number: Any, target: float, tolerance: float = 1e-6) -> bool:
    """Equal but for the rounding of a constant to float32."""
    return number is not None and isclose(number, target, rel_tol=tolerance)


def number_in(value: Value) -> Any:
    """The value of a constant scalar, or None. One with axes could change a shape by broadcasting."""
    return scalar_of(value) if value.graph is None and value.rank == 0 else None


def as_product(root: Value, stop: Value | None = None, shared: bool = False) -> Product:
    """Looks through the products that only `root` needs; with `shared`, through all, but never into `stop`."""
    scale, factors, divisors, pending = 1.0, [], [], [root]
    for value in pending:
        node, kind = value.node, type(value.op)
        if (number := number_in(value)) is not None:
            scale *= number
        elif (
            not node
            or value is stop
            or len(pending) > 2 * _MOST_FACTORS
            or not (value is root or shared or len(value.uses) == 1)
        ):
            factors.append(value)
        elif kind is ops.Mul:
            pending += node.inputs
        elif kind is ops.Neg:
            scale = -scale
            pending += node.inputs
        elif kind is ops.Square:
            pending += node.inputs * 2
        elif kind is ops.Pow and number_in(node.inputs[1]) in (2, 3):
            pending += node.inputs[:1] * int(number_in(node.inputs[1]))
        elif kind is ops.Div and is_float(value.dtype):
            pending.append(node.inputs[0])
            if number := number_in(node.inputs[1]):
                scale /= number
            else:
                divisors.append(node.inputs[1])
        else:
            factors.append(value)
    return Product(scale, factors, divisors)


def shifted(value: Value) -> tuple[Value, Any]:
    """`x` and the number, if `value` is `x` plus a number; else `value` and None."""
    if add := made_by(value, ops.Add):
        for x, other in (add.inputs, add.inputs[::-1]):
            if (number := number_in(other)) is not None:
                return x, number
    return value, None
