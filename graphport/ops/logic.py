"""Comparisons, boolean algebra and selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.ir import BOOL, Array, DType, Gradients, Node, Symbol, Value, constant, is_float
from graphport.ops.families import Elementwise, Predicate, common_dtype


class Equal(Predicate):
    ufunc = np.equal

    def simplify(self, a: Value, b: Value) -> Value | None:
        """Compare shapes ahead of a run where that is possible: a size is never negative."""
        if not (a.tensor_type.content and b.dtype == a.dtype and b.has_rank and b.shape in (a.shape, ())):
            return None
        verdicts = [_are_equal(*pair) for pair in zip(a.content, b.content * len(a.content))]
        shape: Any = a.shape
        return None if None in verdicts else constant(np.array(verdicts, BOOL).reshape(shape))


def _are_equal(first: Any, second: Any) -> bool | None:
    if first is None or second is None:
        return None
    if first == second or (isinstance(first, int) and isinstance(second, int)):
        return bool(first == second)
    return False if isinstance(first, Symbol) and isinstance(second, int) and second < 0 else None


class NotEqual(Predicate):
    ufunc = np.not_equal

    def expand(self, a: Value, b: Value) -> Value:
        return ~Equal()(a, b)


class Less(Predicate):
    ufunc = np.less


class LessEqual(Predicate):
    ufunc = np.less_equal


class Greater(Predicate):
    ufunc = np.greater


class GreaterEqual(Predicate):
    ufunc = np.greater_equal


class And(Predicate):
    ufunc = np.logical_and


class Or(Predicate):
    ufunc = np.logical_or


class Xor(Predicate):
    ufunc = np.logical_xor

    def expand(self, a: Value, b: Value) -> Value:
        return NotEqual()(a, b)


class Not(Predicate):
    ufunc = np.logical_not


class IsNan(Predicate):
    ufunc = np.isnan

    def expand(self, x: Value) -> Value:
        return NotEqual()(x, x)


class IsInf(Predicate):
    ufunc = np.isinf

    def expand(self, x: Value) -> Value:
        return Equal()(abs(x), np.inf) if is_float(x.dtype) else NotEqual()(x, x)


class IsFinite(Predicate):
    ufunc = np.isfinite

    def expand(self, x: Value) -> Value:
        return abs(x) < np.inf if is_float(x.dtype) else Equal()(x, x)


class Where(Elementwise):
    """`a` where the condition holds, else `b`."""

    def coerce(self, item: Any, inputs: Sequence[Any]) -> Value:
        return super().coerce(item, [] if item is inputs[0] else inputs[1:])

    def simplify(self, condition: Value, a: Value, b: Value) -> Value | None:
        if condition.is_constant and a.dtype.kind == "i" and condition.size:
            chosen = a if condition.constant.all() else None if condition.constant.any() else b
            if chosen is not None and chosen.has_rank and chosen.shape == self.infer(condition, a, b).shape:
                return chosen
        return None

    def result_dtype(self, condition: Value, a: Value, b: Value) -> DType:
        if condition.dtype != BOOL:
            raise GraphportError(f"the condition must be boolean, not {condition.dtype}")
        return common_dtype(a, b)

    def compute(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition, a, b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        condition = node.inputs[0]
        return [None, lambda: Where()(condition, grad, 0), lambda: Where()(condition, 0, grad)]
